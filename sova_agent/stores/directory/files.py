"""Reads and serializes the files of a pack's data directory."""

import io
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from sova_agent.errors import PackError
from sova_agent.pack import Community, Entity, Manifest, Pack, Principle, Relation
from sova_agent.stores.base import FAN_OUT, TRAVERSED_RELATIONS
from sova_agent.stores.directory.pack_index import PackIndex
from sova_agent.stores.graph_index import GraphIndex, require_vectors, verify_pack

MAX_PARSED_PRINCIPLES = 2000
"""A pack with more principles also gets `links.npz`, and opens without parsing its rows."""
DATA_DIRECTORY = re.compile(r"data-[0-9a-f]{16}")
_TABLES = ("principles", "entities", "relations", "communities")


class PackFiles:
    """Reads the data directory that `manifest` names, inside the pack at `path`.

    It raises `OSError` or `ValueError` if a file is missing or invalid.
    """

    def __init__(self, path: Path, manifest: bytes) -> None:
        self._path = path
        self._manifest = Manifest.read(manifest, str(path))
        self._data = f"data-{self._manifest.digest}"
        if not DATA_DIRECTORY.fullmatch(self._data):
            raise ValueError("its digest is not 16 hexadecimal digits")
        self._tables = {name: self._get_path(f"{name}.jsonl").read_bytes() for name in _TABLES}
        self._checksum = _compute_checksum([manifest, *self._tables.values()])
        # A memory map rejects a header whose shape exceeds the file size, before any allocation.
        mapped = np.lib.format.open_memmap(self._get_path("vectors.npy"), mode="r")
        self._vectors = np.array(mapped, dtype=np.float32)

    def load_pack(self) -> Pack:
        pack = self._parse_pack()
        verify_pack(pack)
        return pack

    def load_index(self) -> PackIndex:
        graph = self._load_graph_index() or verify_pack(self._parse_pack())
        principles, communities = self._get_lines("principles"), self._get_lines("communities")
        return PackIndex(self._manifest, principles, communities, graph, self._vectors)

    def _load_graph_index(self) -> GraphIndex | None:
        """Return the stored index, or None if it is missing or its checksum differs."""
        if not (self._path / self._data / "links.npz").exists():
            return None
        with self._get_path("links.npz").open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if arrays["checksum"] != self._checksum:
                return None
            graph = GraphIndex(*(arrays[name] for name in GraphIndex._fields))
        require_vectors(self._vectors, graph.vector_count, self._manifest.dimensions)
        return graph

    def _parse_pack(self) -> Pack:
        return Pack(
            self._manifest,
            self._parse_rows("principles", Principle),
            self._parse_rows("entities", Entity),
            self._parse_rows("relations", Relation),
            self._parse_rows("communities", Community),
            self._vectors,
        )

    def _parse_rows[Row: BaseModel](self, name: str, kind: type[Row]) -> list[Row]:
        try:
            return [kind.model_validate_json(line) for line in self._get_lines(name)]
        except ValidationError as error:
            raise ValueError(f"{name}.jsonl: {error.errors()[0]['msg']}") from error

    def _get_lines(self, name: str) -> list[bytes]:
        return self._tables[name].splitlines()

    def _get_path(self, name: str) -> Path:
        return resolve_inside(self._path, f"{self._data}/{name}")


def serialize_pack(pack: Pack, graph: GraphIndex, manifest: bytes) -> dict[str, bytes]:
    """Return the content of each file of the data directory, by name."""
    files = {
        f"{name}.jsonl": "".join(
            row.model_dump_json(exclude_defaults=True) + "\n" for row in pack.tables[name]
        ).encode()
        for name in _TABLES
    }
    if len(pack.principles) > MAX_PARSED_PRINCIPLES:
        checksum = _compute_checksum([manifest, *files.values()])
        np.savez(arrays := io.BytesIO(), checksum=checksum, **graph._asdict())
        files["links.npz"] = arrays.getvalue()
    np.save(vectors := io.BytesIO(), pack.vectors.astype(np.float16))
    return {**files, "vectors.npy": vectors.getvalue()}


def _compute_checksum(contents: Iterable[bytes]) -> int:
    """Checksum everything that `GraphIndex` depends on."""
    checksum = zlib.crc32(repr((FAN_OUT, TRAVERSED_RELATIONS, GraphIndex._fields)).encode())
    for content in contents:
        checksum = zlib.crc32(content, checksum)
    return checksum


def resolve_inside(pack: Path, name: str) -> Path:
    """Resolve the file `name` in `pack`. Raises `PackError` if a symlink leads outside it."""
    file = Path(os.path.realpath(pack / name))
    if not file.is_relative_to(os.path.realpath(pack)):
        raise PackError(f"The pack {pack} points outside itself ({name}) and is refused.")
    if not file.is_file():
        raise FileNotFoundError(f"{name} is missing")
    return file
