import asyncio
import json
import os
import sys
from dataclasses import dataclass

import pytest


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def serpherd(tmp_path):
    """Runs the command as a user does. Keywords are its only SERPHERD_ variables."""

    async def run(*args, stdin=b"", **variables):
        env = {name: value for name, value in os.environ.items() if "SERPHERD" not in name}
        env["SERPHERD_DATA_DIR"] = str(tmp_path / "nothing")
        env |= {f"SERPHERD_{name.upper()}": str(value) for name, value in variables.items()}
        command = sys.executable, "-m", "serpherd_cli", *map(str, args)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(*command, env=env, cwd=tmp_path, **pipes)
        out, err = await process.communicate(stdin)
        assert b"Traceback" not in err, err.decode()
        return Ran(process.returncode, out.decode(), err.decode())

    return run
