"""`DirectoryStore`, which reloads a pack when it changes and replaces it atomically."""

import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from filelock import FileLock

from sova_agent.errors import PackError
from sova_agent.pack import (
    Manifest,
    Pack,
    Principle,
    Vectors,
)
from sova_agent.stores.base import BaseStore, Match, TopCommunities, require_embedder
from sova_agent.stores.directory.files import (
    DATA_DIRECTORY,
    PackFiles,
    resolve_inside,
    serialize_pack,
)
from sova_agent.stores.directory.pack_index import PackIndex
from sova_agent.stores.graph_index import prepare_pack

_PACK_ENTRY = re.compile(rf"manifest\.json|\.new|\.lock|{DATA_DIRECTORY.pattern}")


class _ManifestSnapshot(NamedTuple):
    """Differs after every save, even of the same pack."""

    manifest: bytes
    inode: int
    written: int


class DirectoryStore(BaseStore):
    """The pack in a directory.

    `manifest.json` names the data directory, so replacing that one file replaces the pack. The
    methods raise `PackError` if the pack is missing or damaged, or cannot be written.

    Args:
        path: The pack's directory. `save` creates it.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._cached: tuple[_ManifestSnapshot, PackIndex] | None = None
        self._cache_lock = threading.Lock()

    def get_manifest(self) -> Manifest:
        return self._get_index().manifest

    def load(self) -> Pack:
        return self._read(PackFiles.load_pack)[1]

    def search(self, query: Vectors, embedder: str, include: Sequence[str] = ()) -> list[Match]:
        index = self._get_index()
        require_embedder(index.manifest, embedder)
        return index.search(query, include)

    def get_principles(self, ids: Sequence[str] | None = None) -> list[Principle]:
        return self._get_index().get_principles(ids)

    def get_top_communities(self, limit: int, members: int) -> TopCommunities:
        return self._get_index().get_top_communities(limit, members)

    def require_writable(self) -> None:
        """Raise `PackError` if `path` holds anything but a pack, which may be damaged."""
        with self._translate_write_errors():
            if not self.path.exists():
                return
            if self.path.is_dir():
                names = [entry.name for entry in self.path.iterdir()]
                # Other programs write a manifest.json too, so that name alone proves nothing.
                is_pack_layout = "manifest.json" not in names or any(
                    map(DATA_DIRECTORY.fullmatch, names)
                )
                if is_pack_layout and all(map(_PACK_ENTRY.fullmatch, names)):
                    return
            with suppress(PackError):
                Manifest.read(self._read_manifest().manifest, str(self.path))
                return
        raise PackError(f"{self.path} exists and is not a pack. Name a new or empty directory.")

    def save(self, pack: Pack) -> None:
        self.require_writable()
        pack, graph = prepare_pack(pack)
        manifest = (pack.manifest.model_dump_json(indent=2) + "\n").encode()
        files = serialize_pack(pack, graph, manifest)
        with (
            self._translate_write_errors(),
            _create_directory(self.path),
            _lock(self.path / ".lock"),
        ):
            self._replace_data(f"data-{pack.manifest.digest}", files, manifest)

    def _replace_data(self, name: str, files: dict[str, bytes], manifest: bytes) -> None:
        """Write to `.new`, then rename, which replaces a symlink and never follows it."""
        new, data = self.path / ".new", self.path / name
        _remove(new)
        try:
            new.mkdir()
            for file, content in {**files, "manifest.json": manifest}.items():
                with (new / file).open("xb") as stream:
                    stream.write(content)
                    stream.flush()
                    os.fsync(stream.fileno())
            if data.is_symlink():
                data.unlink()
            # An existing directory has the same rows and may have readers, so it is kept.
            with _create_directory(data, undo=_remove):
                for file in files:
                    (new / file).replace(data / file)
                (new / "manifest.json").replace(self.path / "manifest.json")
        finally:
            _remove(new)
        for old in self.path.iterdir():
            if old != data and DATA_DIRECTORY.fullmatch(old.name):
                _remove(old)

    @contextmanager
    def _translate_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PackError(f"Cannot write the pack to {self.path}: {error.strerror}.") from error

    def _get_index(self) -> PackIndex:
        with self._cache_lock:
            if self._cached is None or self._cached[0] != self._read_manifest():
                self._cached = self._read(PackFiles.load_index)
            return self._cached[1]

    def _read_manifest(self) -> _ManifestSnapshot:
        try:
            with resolve_inside(self.path, "manifest.json").open("rb") as file:
                status = os.fstat(file.fileno())
                return _ManifestSnapshot(file.read(), status.st_ino, status.st_mtime_ns)
        except FileNotFoundError:
            raise PackError(f"{self.path} is not a pack. Make one with `sova build`.") from None
        except OSError as error:
            raise PackError(f"Cannot read the pack {self.path}: {error.strerror}.") from error

    def _read[T](self, load: Callable[[PackFiles], T]) -> tuple[_ManifestSnapshot, T]:
        while True:
            snapshot = self._read_manifest()
            try:
                return snapshot, load(PackFiles(self.path, snapshot.manifest))
            except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
                # If the manifest has changed, a save deleted the files, so read the new ones.
                if self._read_manifest() == snapshot:
                    raise PackError(
                        f"The pack {self.path} is damaged ({error}). Build it again."
                    ) from error


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _create_directory(path: Path, undo: Callable[[Path], None] = Path.rmdir) -> Iterator[None]:
    """Create `path` and its parents, and remove those that were created on `OSError`."""
    created = [directory for directory in (path, *path.parents) if not directory.exists()]
    try:
        path.mkdir(parents=True, exist_ok=True)
        yield
    except OSError:
        for directory in created:
            with suppress(OSError):
                undo(directory)
        raise


@contextmanager
def _lock(file: Path) -> Iterator[None]:
    if file.is_symlink():
        file.unlink()
    with FileLock(file):
        try:
            yield
        finally:
            # Safe while locked: a waiting process detects the unlink and creates a new file.
            with suppress(OSError):
                file.unlink()
