"""Decorators that make a plan a plain method of `Client` and an async one of `AsyncClient`."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from serpherd.client.plans import Plan, Stream

if TYPE_CHECKING:
    from serpherd.client.clients import AsyncClient, Client

P = ParamSpec("P")
T = TypeVar("T")


def _bind(plan: Callable[..., Any], client: Any, driver: str) -> Any:
    @wraps(plan)  # so that `help` shows the plan's parameters and docstring
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, driver)(plan(self, *args, **kwargs))

    return method if client is None else MethodType(method, client)


class operation(Generic[P, T]):
    """A method that gives one value."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        self._plan = plan

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, client: "AsyncClient", owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bind(self._plan, client, "_finish")


class iteration(Generic[P, T]):
    """A method whose items are fetched as the caller iterates."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Stream[T]]) -> None:
        self._plan = plan

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bind(self._plan, client, "_iterate")
