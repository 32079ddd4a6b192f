"""Resolves a model name to a GGUF file, which is downloaded and converted once."""

import hashlib
import sys
from pathlib import Path

from filelock import FileLock

from sova_agent.errors import ModelError
from sova_agent.hub import download_repository
from sova_agent.models.local.resources import get_available_memory
from sova_agent.settings import Settings

GB = 1e9
DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
# Download size and minimum memory in GB, largest model first.
_KNOWN_SIZES = {
    DEFAULT_MODEL: (6.2, 3.0),
    "HuggingFaceTB/SmolLM2-360M-Instruct": (0.7, 1.0),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (0.3, 0.6),
}
# Increment when the converter's output changes, so that cached files are not reused.
_CONVERTER_VERSION = 1


def get_weights_fingerprint(name: str) -> list[tuple[str, int]]:
    """Identify the current version of local weights, which can change under the same name.

    Args:
        name: A Hugging Face name, a directory of safetensors files or a .gguf file.

    Returns:
        The path and modification time of each weights file. Empty for a Hugging Face name.
    """
    path = Path(name).expanduser()
    files = [path] if path.is_file() else path.glob("*.safetensors")
    return sorted((str(file.resolve()), file.stat().st_mtime_ns) for file in files)


def get_source_directory(name: str) -> Path:
    """Return the directory of a model's unquantized weights, downloading them if necessary.

    Args:
        name: A Hugging Face name or a directory of safetensors files.

    Raises:
        ModelError: `name` is a path without safetensors files, or the download failed.
    """
    path = Path(name).expanduser()
    if any(path.glob("*.safetensors")):
        return path
    if _is_local_path(name):
        raise ModelError(f"'{name}' is not a directory that contains safetensors files.")
    size = "about 2 GB for each billion parameters"
    if name in _KNOWN_SIZES:
        size = f"{_KNOWN_SIZES[name][0]} GB"
    return download_repository(name, ["*.json", "*.safetensors", "*.jinja"], size=size)


def prepare_gguf(name: str) -> Path:
    """Return the GGUF file of a model, converting its weights on first use.

    Args:
        name: A Hugging Face name, a directory of safetensors files or a .gguf file.

    Raises:
        ModelError: The model cannot be found, downloaded or converted, or exceeds the memory.
    """
    if name.lower().endswith(".gguf"):
        if not (path := Path(name).expanduser()).is_file():
            raise ModelError(f"The model file '{name}' does not exist.")
        return path
    fingerprint = get_weights_fingerprint(name)
    key = hashlib.sha256(repr((fingerprint or name, _CONVERTER_VERSION)).encode()).hexdigest()[:8]
    path = Settings().cache_dir / "models" / f"{Path(name).name}-{key}.gguf"
    if path.is_file():
        return path
    if name in _KNOWN_SIZES:
        require_memory(name, _KNOWN_SIZES[name][1] * GB)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.is_file():
            _convert_atomically(name, path)
    return path


def require_memory(name: str, required_bytes: float) -> None:
    """Check that a model fits in the available memory.

    Args:
        name: The model's name, for the error message.
        required_bytes: The memory that it needs.

    Raises:
        ModelError: Less is available. The message suggests a smaller model if one fits.
    """
    available = get_available_memory()
    if available >= required_bytes:
        return
    smaller = [model for model, (_, memory) in _KNOWN_SIZES.items() if memory * GB < available]
    suggestion = f"a smaller model with --model local:{smaller[0]}, or " if smaller else ""
    raise ModelError(
        f"{name} needs about {required_bytes / GB:.1f} GB of memory, and {available / GB:.1f} GB "
        f"is available. Use {suggestion}a server with --model and --base-url."
    )


def _is_local_path(name: str) -> bool:
    path = Path(name).expanduser()
    return path.exists() or path.is_absolute() or name.startswith(".")


def _convert_atomically(name: str, output_path: Path) -> None:
    from sova_agent.models.local.convert import convert_to_gguf, read_config

    if not _is_local_path(name) and name not in _KNOWN_SIZES:
        # Reject an unsupported architecture before downloading its weights.
        read_config(download_repository(name, ["config.json"], size="config.json only"))
    directory = get_source_directory(name)
    print(f"Converting {name} to GGUF, once. This can take a minute or two.", file=sys.stderr)
    partial_path = output_path.with_suffix(".partial")
    try:
        convert_to_gguf(directory, partial_path)
        partial_path.replace(output_path)
    except OSError as error:
        raise ModelError(f"Cannot convert {name} to GGUF: {error}") from error
    except (KeyError, ValueError) as error:
        raise ModelError(
            f"Cannot convert {name} to GGUF: config.json or tokenizer.json is invalid ({error!r})."
        ) from error
    finally:
        partial_path.unlink(missing_ok=True)
