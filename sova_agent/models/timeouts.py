"""Limits the duration of a model call, whatever its client's own timeouts and retries."""

import asyncio
import contextvars
import threading
from concurrent.futures import Future
from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.effects import Steps
from sova_agent.streaming import call_with_visibility


def invoke_privately(runnable: Runnable[Any, Any], value: Any, timeout: float | None) -> Steps[Any]:
    """Invoke a runnable outside the host's streams.

    Args:
        runnable: The runnable to invoke.
        value: Its input.
        timeout: The limit in seconds, or None. At the limit an async call is cancelled. A sync
            call cannot be, so it is left to finish in a daemon thread.

    Returns:
        The runnable's output.

    Raises:
        TimeoutError: The call exceeded `timeout`.
    """

    def invoke(value: Any) -> Any:
        if timeout is None:
            return runnable.invoke(value)
        future: Future[Any] = Future()

        def resolve_future() -> None:
            try:
                future.set_result(runnable.invoke(value))
            except BaseException as error:  # noqa: BLE001 - re-raised by `future.result`
                future.set_exception(error)

        # Not an executor, whose threads are joined when the interpreter exits.
        context = contextvars.copy_context()
        threading.Thread(target=resolve_future, daemon=True, context=context).start()
        return future.result(timeout)

    async def ainvoke(value: Any) -> Any:
        async with asyncio.timeout(timeout):
            return await runnable.ainvoke(value)

    # Passing a private config is not enough: a bound model merges the ambient one back in.
    return (yield from call_with_visibility("nothing", invoke, ainvoke, value))
