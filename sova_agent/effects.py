"""Lets sync and async callers share one implementation.

A function that performs I/O is a generator. It yields an `Effect`, which holds a sync and an async
form of one call, and `run_steps` or `arun_steps` resumes it with the result or the exception.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.config import ContextThreadPoolExecutor

MAX_CONCURRENCY = 32


@dataclass(frozen=True)
class Effect:
    sync_function: Callable[..., Any]
    async_function: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...]


type Steps[T] = Generator[Effect, Any, T]


def perform[T](
    sync_function: Callable[..., T], async_function: Callable[..., Awaitable[T]], *arguments: Any
) -> Steps[T]:
    """Call the function that suits the driver, with `arguments`."""
    result: T = yield Effect(sync_function, async_function, arguments)
    return result


def run_in_thread[T](function: Callable[..., T], *arguments: Any) -> Steps[T]:
    """Call a blocking `function`: directly for sync callers, in a thread for async callers."""
    return perform(function, lambda *args: asyncio.to_thread(function, *args), *arguments)


def run_concurrently[T](tasks: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Run `tasks` concurrently and return their results in order."""

    def run_in_pool() -> list[T]:
        with ContextThreadPoolExecutor(MAX_CONCURRENCY) as pool:
            return list(pool.map(run_steps, tasks))

    async def gather_tasks() -> list[T]:
        return await asyncio.gather(*map(arun_steps, tasks))

    if len(tasks) == 1:
        return [(yield from tasks[0])]
    return (yield from perform(run_in_pool, gather_tasks))


def run_steps[T](steps: Steps[T]) -> T:
    """Drive `steps` synchronously."""
    try:
        effect = next(steps)
        while True:
            try:
                result = effect.sync_function(*effect.arguments)
            except Exception as error:  # noqa: BLE001 - re-raised inside the generator
                effect = steps.throw(error)
            else:
                effect = steps.send(result)
    except StopIteration as stop:
        value: T = stop.value
        return value


async def arun_steps[T](steps: Steps[T]) -> T:
    """Drive `steps` on the running event loop."""
    try:
        effect = next(steps)
        while True:
            try:
                result = await effect.async_function(*effect.arguments)
            except Exception as error:  # noqa: BLE001 - re-raised inside the generator
                effect = steps.throw(error)
            else:
                effect = steps.send(result)
    except StopIteration as stop:
        value: T = stop.value
        return value


def create_node[T](function: Callable[[Any], Steps[T]]) -> Runnable[Any, T]:
    """Wrap a generator function as a graph node with sync and async entry points."""

    def invoke(state: Any) -> T:
        return run_steps(function(state))

    async def ainvoke(state: Any) -> T:
        return await arun_steps(function(state))

    return RunnableLambda(invoke, ainvoke, name=function.__name__)


def create_sync_function[**P, T](function: Callable[P, Steps[T]], name: str) -> Callable[P, T]:
    """Return a plain function named `name` with the signature and docstring of `function`."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_steps(function(*args, **kwargs))

    call.__name__ = call.__qualname__ = name
    return call


def create_async_function[**P, T](
    function: Callable[P, Steps[T]], name: str
) -> Callable[P, Coroutine[Any, Any, T]]:
    """Like `create_sync_function`, for a coroutine function."""

    @wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return await arun_steps(function(*args, **kwargs))

    call.__name__ = call.__qualname__ = name
    return call
