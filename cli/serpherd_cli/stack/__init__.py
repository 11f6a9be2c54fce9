"""The embedded stack: the four stores, the five services and bundled workers, without Docker.

`Stack` and `StorePrograms` load on first use, so that other commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from serpherd_cli.stack.info import StackError, StackInfo, StoreUrls, default_data_dir, read_stack

if TYPE_CHECKING:
    from serpherd_cli.stack.stack import Stack
    from serpherd_cli.stack.stores import StorePrograms

__all__ = [
    "Stack",
    "StackError",
    "StackInfo",
    "StorePrograms",
    "StoreUrls",
    "default_data_dir",
    "read_stack",
]


def __getattr__(name: str) -> object:
    if module := {"Stack": "stack", "StorePrograms": "stores"}.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
