"""The embedded stack: the four stores, the five services and bundled workers, without Docker.

`Stack` and `Stores` load on first use, so that a command that only needs `info` starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from serpherd_cli.stack.info import StackError, StackInfo, StoreUrls, default_data_dir, read_stack

if TYPE_CHECKING:
    from serpherd_cli.stack.stack import Stack
    from serpherd_cli.stack.stores import Stores

__all__ = [
    "Stack",
    "StackError",
    "StackInfo",
    "StoreUrls",
    "Stores",
    "default_data_dir",
    "read_stack",
]


def __getattr__(name: str) -> object:
    if name in ("Stack", "Stores"):
        return getattr(import_module(f"{__name__}.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
