"""Read a file within the size limit, and report why one cannot be read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

from charset_normalizer import from_bytes

from kg_builder.loaders.source import clean_text
from sova_agent.errors import SeedError, SovaError, format_missing_extra

MAX_FILE_BYTES = 200_000_000


def read_text(path: Path, label: str = "") -> str:
    """Decode a file in UTF-8, UTF-16 with a byte order mark, or Windows-1252.

    Args:
        path: The file.
        label: Its name in error messages. The default is `path`.

    Returns:
        Its text, with every line ending as "\\n".

    Raises:
        SeedError: The file is unreadable, over `MAX_FILE_BYTES`, or in another encoding.
    """
    with guard_file(path, label := label or str(path)):
        encodings = ["utf_8", "utf_16", "cp1252"]
        match = from_bytes(path.read_bytes(), threshold=1.0, cp_isolation=encodings).best()
    if match is None:
        raise SeedError(f"{label} is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return re.sub("\r\n?", "\n", str(match))


@contextmanager
def guard_file(path: Path, label: str) -> Iterator[None]:
    """Enforce the size limit on `path`, and raise any failure to parse it as a `SeedError`."""
    try:
        size = path.stat().st_size
        if path.suffix.lower() in (".docx", ".xlsx"):
            with ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_FILE_BYTES:
            raise SeedError(
                f"{label} holds over {MAX_FILE_BYTES // 10**6} MB, the limit. Split it."
            )
        yield
    except ImportError as error:
        raise SeedError(format_missing_extra("loaders", f"Reading {label}")) from error
    except OSError as error:
        raise SeedError(f"Cannot read {label}: {error.strerror or error}.") from error
    except SovaError:
        raise
    except Exception as error:  # Third-party parsers raise many types for a damaged file.
        raise SeedError(
            f"{label} cannot be read ({clean_text(str(error)[:200])}). "
            "If it opens elsewhere, save it again without a password, or as text."
        ) from error
