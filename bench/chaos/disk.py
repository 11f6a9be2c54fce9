"""A file system of its own for the stack, so that filling it harms nothing else."""

import asyncio
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SIZE = "12g"  # in memory, and taken only as it is used


@contextmanager
def mounted(folder: Path) -> Iterator[None]:
    """Only the logs outlast it."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs", folder]).returncode:
        raise SystemExit("A full disk needs a mount. Run as root, or give --full-disk 0.")
    kept = folder.with_name(f"{folder.name}-logs")
    try:
        yield
    finally:
        shutil.copytree(folder / "logs", kept)
        subprocess.run(["umount", "--lazy", folder], check=True)
        kept.rename(folder / "logs")


async def keep_full(folder: Path, seconds: float) -> None:
    def resize(size: object) -> None:
        subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)

    resize(shutil.disk_usage(folder).used + (100 << 20))
    try:
        with (folder / "filler").open("wb", buffering=0) as filler:
            for _ in range(int(seconds * 10)):  # again and again, since the stores free some room
                with suppress(OSError):
                    while filler.write(bytes(1 << 20)):
                        pass
                await asyncio.sleep(0.1)
    finally:
        (folder / "filler").unlink()
        resize(SIZE)
