"""Reads safetensors files as float32, a bounded number of rows at a time.

The `safetensors` package cannot return bfloat16 as NumPy arrays.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sova_agent.errors import ModelError

_STORAGE_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_MAX_HEADER_BYTES = 100_000_000


@dataclass(frozen=True)
class TensorInfo:
    """The location and layout of one tensor in a safetensors file."""

    name: str
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def iter_rows(self, row_count: int) -> Iterator[NDArray[np.float32]]:
        """Read the tensor in slices along its first axis.

        Args:
            row_count: The maximum length of a slice.

        Yields:
            Consecutive float32 slices.
        """
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.shape[0], row_count):
                shape = (min(row_count, self.shape[0] - start), *self.shape[1:])
                values = np.fromfile(file, _STORAGE_TYPES[self.dtype], math.prod(shape))
                if self.dtype == "BF16":  # bfloat16 is the upper 16 bits of a float32
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                yield values.astype(np.float32, copy=False).reshape(shape)


def list_tensors(path: Path) -> list[TensorInfo]:
    """Parse the header of a safetensors file.

    Args:
        path: The file.

    Returns:
        Its tensors, in header order.

    Raises:
        ModelError: The file is corrupt or truncated, or a tensor is not floating-point.
    """
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        try:
            header = json.loads(file.read(min(header_size, _MAX_HEADER_BYTES)))
        except ValueError as error:
            raise ModelError(f"{path} is not a valid safetensors file.") from error
    tensors = []
    for name, entry in header.items():
        if name == "__metadata__":
            continue
        if entry["dtype"] not in _STORAGE_TYPES:
            raise ModelError(
                f"Tensor '{name}' in {path} has dtype {entry['dtype']}. Use unquantized weights "
                f"({', '.join(_STORAGE_TYPES)}) or a .gguf file."
            )
        start, end = (8 + header_size + offset for offset in entry["data_offsets"])
        if end > path.stat().st_size:
            raise ModelError(f"{path} is truncated: tensor '{name}' ends at byte {end}.")
        tensors.append(TensorInfo(name, path, start, entry["dtype"], tuple(entry["shape"])))
    return tensors
