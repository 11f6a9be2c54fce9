"""Files that stay whole, and locks that are freed, however a process ends."""

import asyncio
import fcntl
import os
from pathlib import Path
from typing import IO


def write_private(path: Path, text: str) -> Path:
    """Replace a file in one step, with a copy that only its owner can read."""
    draft = path.with_name(f"{path.name}.new")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file)
    return draft.replace(path)


async def lock(file: IO[str]) -> None:
    """Wait for the only lock on an open file. Closing the file frees it."""
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            await asyncio.sleep(0.05)
