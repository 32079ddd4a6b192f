"""The Neo4j settings, one driver for sync and async callers, and error translation."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any

from neo4j import AsyncDriver, AsyncGraphDatabase, AsyncSession, Record
from neo4j.api import READ_ACCESS, WRITE_ACCESS
from neo4j.exceptions import (
    AuthError,
    ConfigurationError,
    ConnectionAcquisitionTimeoutError,
    DriverError,
    Neo4jError,
    ServiceUnavailable,
    SessionExpired,
)
from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict
from tenacity import AsyncRetrying, retry_if_exception, stop_before_delay, wait_exponential

from sova_agent.errors import StoreError

RESTART_TIMEOUT_SECONDS = 30
_loop_lock = threading.Lock()


class Neo4jSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NEO4J_", env_ignore_empty=True)

    uri: str = "bolt://localhost:7687"
    username: str = "neo4j"
    password: SecretStr | None = None
    database: str | None = None


class Connection:
    """Runs an async driver on a private event loop.

    A driver is bound to one loop, while callers use many loops or none. Every coroutine that uses
    the driver must therefore go through `submit`.
    """

    def __init__(self, settings: Neo4jSettings) -> None:
        if "@" in settings.uri:
            raise StoreError(
                "The Neo4j address holds a user name or password. "
                "Put them in NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        self.settings = settings
        self._drivers: dict[int, AsyncDriver] = {}  # by process: a fork must not share sockets
        self._has_connected = False

    def submit[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        async def run_with_translated_errors() -> T:
            with self._translate_errors():
                return await coroutine

        with _loop_lock:
            loop = _get_event_loop(os.getpid())
        return asyncio.run_coroutine_threadsafe(run_with_translated_errors(), loop)

    def wait[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = self.submit(coroutine)
        try:
            return future.result()
        finally:
            future.cancel()  # on Ctrl-C

    async def await_result[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(coroutine))

    def open_session(self, *, write: bool) -> AsyncSession:
        driver = self._get_driver()
        return driver.session(
            database=self.settings.database,
            default_access_mode=WRITE_ACCESS if write else READ_ACCESS,
            # In a cluster, a read then sees the writes before it.
            bookmark_manager=driver.execute_query_bookmark_manager,
        )

    async def run(self, cypher: str, /, *, write: bool = False, **parameters: Any) -> list[Record]:
        """Run an auto-commit query, which takes one round trip where a transaction takes two."""
        # Reads retry through a restart, but not before the first reply: `uri` may be wrong.
        attempts = AsyncRetrying(
            retry=retry_if_exception(
                lambda error: self._has_connected and not write and _is_retryable(error)
            ),
            wait=wait_exponential(0.05, max=1),
            stop=stop_before_delay(RESTART_TIMEOUT_SECONDS),
            reraise=True,
        )
        async for attempt in attempts:
            with attempt:
                async with self.open_session(write=write) as session:
                    records = [record async for record in await session.run(cypher, parameters)]
        self._has_connected = True
        return records

    async def close(self) -> None:
        if driver := self._drivers.pop(os.getpid(), None):
            await driver.close()

    def close_nowait(self) -> None:
        """Close without waiting. For a finalizer, which may run on the driver's own thread."""
        if os.getpid() in self._drivers:
            asyncio.run_coroutine_threadsafe(self.close(), _get_event_loop(os.getpid()))

    def _get_driver(self) -> AsyncDriver:
        if os.getpid() not in self._drivers:
            uri, password = self.settings.uri, self.settings.password
            try:
                if not uri.lower().startswith(("bolt", "neo4j")):
                    raise ValueError("Browser's http:// address is not the database's")
                self._drivers[os.getpid()] = AsyncGraphDatabase.driver(
                    uri,
                    auth=(self.settings.username, password.get_secret_value() if password else ""),
                    connection_timeout=10,
                    connection_acquisition_timeout=20,
                    notifications_min_severity="OFF",
                    telemetry_disabled=True,
                )
            except (ConfigurationError, ValueError) as error:
                raise StoreError(
                    f"{uri!r} is not a Neo4j address. Set NEO4J_URI to one such as "
                    "bolt://localhost:7687."
                ) from error
        return self._drivers[os.getpid()]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        uri = self.settings.uri
        try:
            yield
        except (ServiceUnavailable, SessionExpired, ConnectionAcquisitionTimeoutError) as error:
            raise StoreError(
                f"Cannot reach Neo4j at {uri} ({str(error).splitlines()[0].rstrip(':.')}). Start "
                "it (`docker compose up -d` in a clone of SoVA), or set NEO4J_URI."
            ) from error
        except Neo4jError as error:
            if isinstance(error, AuthError) or error.code.endswith("AuthenticationRateLimit"):
                raise StoreError(
                    f"Neo4j at {uri} refused the password of '{self.settings.username}'. "
                    "Set NEO4J_USERNAME and NEO4J_PASSWORD."
                ) from error
            if error.code.endswith("DatabaseNotFound"):
                raise StoreError(
                    f"Neo4j at {uri} has no database '{self.settings.database}'. "
                    "Set NEO4J_DATABASE to one that it has."
                ) from error
            version_hint = (
                " SoVA needs Neo4j 5.26 or later." if error.code.endswith("SyntaxError") else ""
            )
            reason = error.message.partition("\n")[0]
            raise StoreError(
                f"Neo4j at {uri} refused the request: {reason}{version_hint}"
            ) from error
        except DriverError as error:
            raise StoreError(f"Cannot use Neo4j at {uri}: {error}") from error


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, DriverError | Neo4jError) and error.is_retryable()


@cache
def _get_event_loop(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"sova-neo4j-{process}", daemon=True).start()
    return loop
