"""A content-addressed cache of model replies, so that an interrupted build or eval resumes."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from langgraph.cache.sqlite import SqliteCache

from sova_agent.errors import StoreError
from sova_agent.settings import Settings

_NAMESPACE = ("calls",)


class CallCache:
    """A key-value store in SQLite. Its methods raise `StoreError` if the file is unusable.

    Args:
        path: The database file. Defaults to `calls.sqlite` in `SOVA_CACHE_DIR`.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path or Settings().cache_dir / "calls.sqlite"
        with self._translate_errors():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)  # replies quote the user's principles
            self._store: SqliteCache[str] = SqliteCache(path=str(self._path))

    @staticmethod
    def compute_key(*parts: object) -> str:
        """Return the SHA-256 hash of the JSON-serializable `parts`."""
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def get(self, key: str) -> str | None:
        """Return the value stored under `key`, or None."""
        with self._translate_errors():
            value: str | None = self._store.get([(_NAMESPACE, key)]).get((_NAMESPACE, key))
        return value

    def put(self, key: str, value: str) -> None:
        """Store `value` under `key`, without expiry."""
        with self._translate_errors():
            self._store.set({(_NAMESPACE, key): (value, None)})

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"Cannot use the cache of model calls at {self._path} ({error}). Free some disk "
                "space or set SOVA_CACHE_DIR, and run again. If the file is corrupt, delete it."
            ) from error
