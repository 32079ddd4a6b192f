"""Reads the metadata of a GGUF file.

`gguf.GGUFReader` creates a NumPy array for each token, which takes seconds on every start.
"""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sova_agent.errors import ModelError

# The struct format of each scalar GGUF value type, by type id.
_SCALAR_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_UINT32, _STRING, _ARRAY, _UINT64 = 4, 8, 9, 10
_CONTROL_TOKEN, _USER_DEFINED_TOKEN = 3, 4


@dataclass(frozen=True)
class ModelMetadata:
    """What the engine needs to know about a GGUF file before it loads it."""

    architecture: str
    chat_template: str
    special_tokens: tuple[str, ...]
    kv_bytes_per_token: int


def read_metadata(path: Path) -> ModelMetadata:
    """Read the key-value section of a GGUF file.

    Args:
        path: The file.

    Returns:
        Its architecture, chat template, special tokens and float16 KV cache size per token.

    Raises:
        ModelError: The file is unreadable, or is not a language model in GGUF version 2 or 3.
    """
    try:
        with path.open("rb") as file:
            magic, version, _, entry_count = struct.unpack("<4sIQQ", file.read(24))
            if magic != b"GGUF" or version not in (2, 3):
                raise ModelError(f"{path} is not a GGUF file of version 2 or 3.")
            entries = {
                _read_value(file, _STRING): _read_value(file, _read_value(file, _UINT32))
                for _ in range(entry_count)
            }
        tokens = zip(
            entries["tokenizer.ggml.tokens"],
            entries.get("tokenizer.ggml.token_type", []),
            strict=False,
        )
        return ModelMetadata(
            architecture=entries["general.architecture"],
            chat_template=entries.get("tokenizer.chat_template", ""),
            special_tokens=tuple(
                token for token, kind in tokens if kind in (_CONTROL_TOKEN, _USER_DEFINED_TOKEN)
            ),
            kv_bytes_per_token=_estimate_kv_bytes(entries),
        )
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    except (struct.error, KeyError, OverflowError, MemoryError) as error:
        raise ModelError(f"{path} is not a valid GGUF language model ({error!r}).") from error


def _read_value(file: BinaryIO, value_type: int) -> Any:
    if value_type == _STRING:
        return file.read(_read_value(file, _UINT64)).decode(errors="replace")
    if value_type == _ARRAY:
        item_type, length = struct.unpack("<IQ", file.read(12))
        return [_read_value(file, item_type) for _ in range(length)]
    scalar_format = "<" + _SCALAR_FORMATS[value_type]
    return struct.unpack(scalar_format, file.read(struct.calcsize(scalar_format)))[0]


def _estimate_kv_bytes(entries: dict[str, Any]) -> int:
    def get_size(key: str, default: int = 0) -> int:
        value = entries.get(f"{entries['general.architecture']}.{key}", default)
        return int(sum(value) / len(value) if isinstance(value, list) else value)

    head_count = get_size("attention.head_count")
    head_size = get_size("attention.key_length", get_size("embedding_length") // (head_count or 1))
    kv_width = get_size("attention.head_count_kv", head_count) * head_size
    return get_size("block_count") * kv_width * 2 * 2  # keys and values, 2 bytes each
