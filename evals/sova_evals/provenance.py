"""Records how a run was made, with no path of the machine that made it."""

import hashlib
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from sova_agent.models import EmbeddedChat
from sova_agent.stores import Store
from sova_evals.solvers.base import MethodContext, get_public_name


def format_command(method: str, context: MethodContext[Any], is_trained: bool) -> str:
    """Return the command that repeats the run of `method`, with files by base name."""
    config, resources = context.config, context.resources
    words = ["sova", "eval", config.suite, "--method", method]
    settings = config.model_dump(exclude={"suite", "methods"}, exclude_defaults=True)
    for name, setting in settings.items():
        for value in setting if isinstance(setting, list) else [setting]:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    for path in resources.data:
        words += ["--data", path.resolve().name]
    options = {
        "--labels": resources.labels and resources.labels.name,
        "--among": resources.among and resources.among.name,
        "--trained": is_trained and "TRAINED",
        "--pack": resources.pack and context.dataset.pack_name,
        "--judge": resources.judge and _format_model_option(context.judge),
        "--model": _format_model_option(context.model),
        "--out": "OUT",
    }
    for name, value in options.items():
        words += [name, str(value)] if value else []
    return shlex.join(words)


def hash_files(files: Iterable[Path]) -> dict[str, str]:
    """Return the first 12 hex digits of each file's SHA-256, by base name."""
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest()[:12] for file in files}


def describe_packs(stores: Iterable[Store]) -> dict[str, str]:
    """Return how each pack was built, by digest."""
    manifests = (store.get_manifest() for store in stores)
    return {m.digest: "quick" if m.model is None else "built with a model" for m in manifests}


def get_model_revision(model: BaseChatModel) -> str | None:
    """Return the Hugging Face commit of the embedded model's weights, or None if unknown."""
    if not isinstance(model, EmbeddedChat) or Path(model.model).expanduser().exists():
        return None
    from huggingface_hub import try_to_load_from_cache

    config_path = try_to_load_from_cache(model.model, "config.json")
    return Path(config_path).parent.name if isinstance(config_path, str) else None


def _format_model_option(model: BaseChatModel) -> str:
    return ("local:" if isinstance(model, EmbeddedChat) else "") + get_public_name(model)
