"""Translates a Hugging Face `tokenizer.json` into GGUF metadata."""

import json
import re
from pathlib import Path
from typing import Any

import gguf

from sova_agent.errors import ModelError

# llama.cpp has no general pre-tokenizer: it selects a built-in one by name.
_SPLIT_REGEX = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_PRE_TOKENIZERS: dict[tuple[str, ...], str] = {
    (_SPLIT_REGEX.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"): "llama-bpe",
    (_SPLIT_REGEX.replace("DIGITS", r"\p{N}"), "ByteLevel"): "qwen2",
    ("Digits", "ByteLevel"): "smollm",
    ("ByteLevel",): "gpt-2",
}
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def write_vocabulary(writer: gguf.GGUFWriter, directory: Path, vocabulary_size: int) -> None:
    """Add the tokens, merges, special token ids and chat template of a model.

    Args:
        writer: The GGUF file being written.
        directory: The directory that contains `tokenizer.json`.
        vocabulary_size: The row count of the embedding matrix, which may include padding.

    Raises:
        ModelError: The tokenizer is not a BPE variant that llama.cpp implements.
    """
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    model = tokenizer["model"]
    if model.get("type") != "BPE":
        raise ModelError(
            f"The tokenizer in {directory} has type '{model.get('type')}', and only 'BPE' can be "
            "converted. Use a .gguf file of this model."
        )
    is_sentencepiece = bool(model.get("byte_fallback"))
    tokens = [f"[PAD{index}]" for index in range(vocabulary_size)]
    types = [gguf.TokenType.UNUSED] * vocabulary_size
    entries = [
        (index, token, gguf.TokenType.BYTE)
        if is_sentencepiece and _BYTE_TOKEN.fullmatch(token)
        else (index, token, gguf.TokenType.NORMAL)
        for token, index in model["vocab"].items()
    ]
    for added in tokenizer["added_tokens"]:
        token_type = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        entries.append((added["id"], added["content"], token_type))
    for index, token, token_type in entries:
        if index < vocabulary_size:
            tokens[index], types[index] = token, token_type

    if is_sentencepiece:
        writer.add_tokenizer_model("llama")
        writer.add_token_scores(_compute_merge_scores(tokens, model["merges"]))
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_get_pre_tokenizer_name(tokenizer, directory))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    special = gguf.SpecialVocab(
        directory, load_merges=not is_sentencepiece, n_vocab=vocabulary_size
    )
    # Without this key, llama.cpp prepends a BOS token for every 'llama-bpe' model.
    special.add_special_token.setdefault("bos", is_sentencepiece)
    special.add_to_gguf(writer, quiet=True)


def _get_pre_tokenizer_name(tokenizer: dict[str, Any], directory: Path) -> str:
    root = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(
        step.get("pattern", {}).get("Regex") or step.get("type")
        for step in root.get("pretokenizers", [root])
    )
    if steps not in _PRE_TOKENIZERS:
        raise ModelError(
            f"The `pre_tokenizer` in {directory / 'tokenizer.json'} is not one of "
            f"{sorted(_PRE_TOKENIZERS.values())}. Use a .gguf file of this model."
        )
    return _PRE_TOKENIZERS[steps]


def _compute_merge_scores(tokens: list[str], merges: list[str | list[str]]) -> list[float]:
    """Score each token by its merge rank: SentencePiece merges the highest score first."""
    ranks: dict[str, int] = {}
    for rank, merge in enumerate(merges):
        ranks.setdefault("".join(merge.split(" ") if isinstance(merge, str) else merge), rank)
    return [-float(ranks.get(token, len(merges))) for token in tokens]
