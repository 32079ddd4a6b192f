"""Downloads a Hugging Face repository once, and afterwards resolves it without a connection."""

import hashlib
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from sova_agent.errors import ModelError
from sova_agent.settings import Settings

# poll() takes a 32-bit count of milliseconds, so a timeout above 24 days raises OverflowError.
_MAX_TIMEOUT_SECONDS = 86_400


def download_repository(
    repo: str,
    patterns: list[str],
    revision: str | None = None,
    *,
    size: str,
    kind: Literal["model", "dataset"] = "model",
) -> Path:
    """Download files from the Hugging Face hub, unless an earlier download completed.

    Args:
        repo: The repository id.
        patterns: Glob patterns of the files to download.
        revision: A branch, tag or commit. None selects the default branch.
        size: The download size, for the notice on stderr.
        kind: The repository type.

    Returns:
        The local directory that contains the files.

    Raises:
        ModelError: The download failed.
    """
    key = hashlib.sha256(repr((repo, patterns, revision)).encode()).hexdigest()[:16]
    # The hub's cache does not distinguish a complete download from an interrupted one.
    marker_path = Settings().cache_dir / "downloads" / key
    if marker_path.is_file() and (directory := Path(marker_path.read_text())).is_dir():
        return directory

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub
    from huggingface_hub import constants
    from huggingface_hub.utils.tqdm import tqdm

    # These come from environment variables, and take precedence over any argument.
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, name, min(getattr(constants, name), _MAX_TIMEOUT_SECONDS))

    progress_bars = ExitStack()

    class ProgressBar(tqdm):
        """Closed after the download: the hub leaves its bars open, over later terminal output."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"leave": False})  # type: ignore[no-untyped-call]
            progress_bars.callback(self.close)

    print(f"Downloading {repo} ({size}) from huggingface.co, once.", file=sys.stderr)
    try:
        with progress_bars:
            path = huggingface_hub.snapshot_download(
                repo,
                repo_type=kind,
                revision=revision,
                allow_patterns=patterns,
                tqdm_class=ProgressBar,
            )
    except Exception as error:  # hub, HTTP client and file system errors share no base class
        reason = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise ModelError(
            f"Could not download {repo}: {reason} Check the name, your connection and your disk "
            "space, then run again."
        ) from error
    marker_path.parent.mkdir(parents=True, exist_ok=True)
    marker_path.write_text(str(path))
    return Path(path)
