"""Decorators that make a plan a plain method of `Client` and an async one of `AsyncClient`."""

import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Generic, ParamSpec, Protocol, overload

from serpherd.plans import Plan, Stream, T

P = ParamSpec("P")


class Blocking(Protocol):
    def close(self) -> None: ...


class Async(Protocol):
    async def aclose(self) -> None: ...


def _method(plan: Callable[..., Any], driver: str) -> Any:
    @wraps(plan)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, driver)(plan(*args, **kwargs))

    # So that `help` shows the plan's parameters.
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = inspect.signature(plan).parameters.values()
    vars(method)["__signature__"] = inspect.Signature([own, *parameters])
    return method


class operation(Generic[P, T]):
    """A method that gives one value."""

    def __init__(self, plan: Callable[P, Plan[T]]) -> None:
        self._method = _method(plan, "_finish")

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Async, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._method.__get__(client, owner)


class iteration(Generic[P, T]):
    """A method whose items are fetched as the caller iterates."""

    def __init__(self, plan: Callable[P, Stream[T]]) -> None:
        self._method = _method(plan, "_iterate")

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Async, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._method.__get__(client, owner)
