"""Compares converted random models, run by llama.cpp, with a NumPy forward pass."""

import json
import math
import os
import shutil

import numpy as np
import pytest
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from sova_agent.errors import ModelError
from sova_agent.models.local import weights
from sova_agent.models.local.engine import Server
from tests.conftest import SMALL_MODEL
from tests.sova_agent.models.test_embedded import post_json

HIDDEN_SIZE, HEAD_SIZE, HEAD_COUNT, KV_HEAD_COUNT, LAYER_COUNT = 64, 32, 2, 1, 4
VOCABULARY_SIZE = 49_216  # the tokenizer has 49,152 tokens, and the rest is padding
BASE_CONFIG = {
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": 80,  # not a multiple of the quantization block size
    "num_attention_heads": HEAD_COUNT,
    "num_key_value_heads": KV_HEAD_COUNT,
    "num_hidden_layers": LAYER_COUNT,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-6,
    "rope_theta": 500.0,
}
LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 32,
}
SAMPLE_TEXT = "It's 12345 degrees in Zürich, and the weather there is the worst.\n\nOK 🙂"


def create_tensors(model_type):
    shapes = {"model.embed_tokens.weight": (VOCABULARY_SIZE, HIDDEN_SIZE)}
    shapes["model.norm.weight"] = (HIDDEN_SIZE,)
    layer = {
        "input_layernorm.weight": (HIDDEN_SIZE,),
        "post_attention_layernorm.weight": (HIDDEN_SIZE,),
        "self_attn.o_proj.weight": (HIDDEN_SIZE, HIDDEN_SIZE),
        "mlp.gate_proj.weight": (80, HIDDEN_SIZE),
        "mlp.up_proj.weight": (80, HIDDEN_SIZE),
        "mlp.down_proj.weight": (HIDDEN_SIZE, 80),
    }
    for name, head_count in {"q": HEAD_COUNT, "k": KV_HEAD_COUNT, "v": KV_HEAD_COUNT}.items():
        layer[f"self_attn.{name}_proj.weight"] = (head_count * HEAD_SIZE, HIDDEN_SIZE)
        if model_type == "qwen2":
            layer[f"self_attn.{name}_proj.bias"] = (head_count * HEAD_SIZE,)
        if model_type == "qwen3" and name != "v":
            layer[f"self_attn.{name}_norm.weight"] = (HEAD_SIZE,)
    for index in range(LAYER_COUNT):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    return {
        name: random.normal("norm" in name, 0.15, shape).astype(np.float16)
        for name, shape in shapes.items()
    }


def write_model(directory, model_type, **config):
    tensors, header, offset = create_tensors(model_type), {}, 0
    for name, tensor in tensors.items():
        offsets = [offset, offset := offset + tensor.nbytes]
        header[name] = {"dtype": "F16", "shape": tensor.shape, "data_offsets": offsets}
    encoded = json.dumps(header).encode()
    data = b"".join(tensor.tobytes() for tensor in tensors.values())
    (directory / "model.safetensors").write_bytes(
        len(encoded).to_bytes(8, "little") + encoded + data
    )
    config = BASE_CONFIG | {"model_type": model_type} | config
    (directory / "config.json").write_text(json.dumps(config))
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(weights.get_source_directory(SMALL_MODEL) / name, directory / name)
    return tensors


def compute_frequencies(theta, use_llama3_scaling):
    frequencies = theta ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    if not use_llama3_scaling:
        return frequencies
    wavelengths = 2 * math.pi / frequencies
    weight = (32 / wavelengths - 1) / (4 - 1)
    interpolated = (1 - weight) * frequencies / 8 + weight * frequencies
    return np.select(
        [wavelengths < 8, wavelengths > 32], [frequencies, frequencies / 8], interpolated
    )


def compute_logprobs(tensors, token_ids, model_type, frequencies):
    tensors = {name.removeprefix("model."): value.astype(float) for name, value in tensors.items()}
    angles = np.tile(np.outer(np.arange(len(token_ids)), frequencies), 2)

    def normalize(values, name):
        rms = np.sqrt((values**2).mean(-1, keepdims=True) + 1e-6)
        return values / rms * tensors[f"{name}.weight"]

    def project(values, name):
        return values @ tensors[f"{name}.weight"].T + tensors.get(f"{name}.bias", 0)

    def rotate(values):
        first, second = np.split(values, 2, -1)
        return values * np.cos(angles) + np.concatenate([-second, first], -1) * np.sin(angles)

    hidden = tensors["embed_tokens.weight"][token_ids]
    for index in range(LAYER_COUNT):
        layer = f"layers.{index}"
        inputs = normalize(hidden, f"{layer}.input_layernorm")
        query, key, value = (
            project(inputs, f"{layer}.self_attn.{name}_proj")
            .reshape(len(token_ids), -1, HEAD_SIZE)
            .swapaxes(0, 1)
            for name in "qkv"
        )
        if model_type == "qwen3":
            query = normalize(query, f"{layer}.self_attn.q_norm")
            key = normalize(key, f"{layer}.self_attn.k_norm")
        if not (model_type == "smollm3" and index % 4 == 3):
            query, key = rotate(query), rotate(key)
        scores = np.tril(np.exp(query @ key.swapaxes(1, 2) / math.sqrt(HEAD_SIZE)))
        attended = (scores / scores.sum(-1, keepdims=True)) @ value
        merged = attended.swapaxes(0, 1).reshape(hidden.shape)
        hidden = hidden + project(merged, f"{layer}.self_attn.o_proj")
        inputs = normalize(hidden, f"{layer}.post_attention_layernorm")
        gate = project(inputs, f"{layer}.mlp.gate_proj")
        activated = gate / (1 + np.exp(-gate)) * project(inputs, f"{layer}.mlp.up_proj")
        hidden = hidden + project(activated, f"{layer}.mlp.down_proj")
    logits = project(normalize(hidden[-1], "norm"), "embed_tokens")
    return logits - np.log(np.exp(logits).sum())


def query_model(directory, path, body):
    server = Server(str(directory), 256)
    try:
        return post_json(server, path, body)
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("model_type", "config", "frequencies"),
    [
        ("llama", {}, compute_frequencies(500, False)),
        ("llama", {"rope_scaling": LLAMA3_SCALING}, compute_frequencies(500, True)),
        ("llama", {"rope_parameters": {"rope_theta": 20.0}}, compute_frequencies(20, False)),
        ("mistral", {}, compute_frequencies(500, False)),
        ("smollm3", {}, compute_frequencies(500, False)),
        ("qwen2", {}, compute_frequencies(500, False)),
        ("qwen3", {}, compute_frequencies(500, False)),
    ],
)
def test_logprobs_match_reference(tmp_path, model_type, config, frequencies):
    tensors = write_model(tmp_path, model_type, **config)
    token_ids = list(range(100, 124))
    body = {"prompt": token_ids, "n_predict": 1, "n_probs": 20, "temperature": 0}
    response = query_model(tmp_path, "/completion", body)
    top = response["completion_probabilities"][0]["top_logprobs"]
    expected = compute_logprobs(tensors, token_ids, model_type, frequencies)
    errors = [abs(entry["logprob"] - expected[entry["id"]]) for entry in top]
    assert len(errors) == 20
    assert np.mean(errors) < 0.1


def create_split_tokenizer(directory, digits):
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer


def create_sentencepiece_tokenizer(_):
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    special_tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(special_tokens=special_tokens, show_progress=False)
    tokenizer.train_from_iterator(["the weather", "there", "is the worst", "degrees"], trainer)
    serialized = json.loads(tokenizer.to_str())
    del serialized["added_tokens"][3:]
    return Tokenizer.from_str(json.dumps(serialized))


@pytest.mark.parametrize(
    "create_tokenizer",
    [
        lambda directory: Tokenizer.from_file(str(directory / "tokenizer.json")),
        lambda directory: create_split_tokenizer(directory, r"\p{N}{1,3}"),
        lambda directory: create_split_tokenizer(directory, r"\p{N}"),
        create_sentencepiece_tokenizer,
    ],
    ids=["smollm", "llama3", "qwen2", "sentencepiece"],
)
def test_tokenization_matches_source_tokenizer(tmp_path, create_tokenizer):
    write_model(tmp_path, "llama")
    tokenizer = create_tokenizer(tmp_path)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    response = query_model(tmp_path, "/tokenize", {"content": SAMPLE_TEXT})
    assert response["tokens"] == tokenizer.encode(SAMPLE_TEXT).ids


def test_conversion_is_cached_until_weights_change(tmp_path, capsys):
    write_model(tmp_path, "llama")
    first_path = weights.prepare_gguf(str(tmp_path))
    assert weights.prepare_gguf(str(tmp_path)) == first_path
    assert capsys.readouterr().err.count("Converting") == 1
    os.utime(tmp_path / "model.safetensors", (0, 0))
    assert weights.prepare_gguf(str(tmp_path)) != first_path


@pytest.mark.parametrize(
    ("model_type", "config", "expected"),
    [
        ("gpt2", {}, r"model_type='gpt2'.*llama.*\.gguf"),
        ("qwen2", {"rope_scaling": {"type": "yarn"}}, "rope_type='yarn'"),
    ],
)
def test_unsupported_config_is_rejected(tmp_path, model_type, config, expected):
    write_model(tmp_path, model_type, **config)
    with pytest.raises(ModelError, match=expected):
        weights.prepare_gguf(str(tmp_path))


def test_unsupported_hub_model_is_rejected_before_downloading_weights(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    requested_patterns = []

    def download_repository(name, patterns, size):
        requested_patterns.extend(patterns)
        return tmp_path

    monkeypatch.setattr(weights, "download_repository", download_repository)
    with pytest.raises(ModelError, match="model_type='gpt2'"):
        weights.prepare_gguf("example/model")
    assert requested_patterns == ["config.json"]


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("model.safetensors", 100_000, "truncated"),
        ("model.safetensors", 20, "not a valid safetensors file"),
        ("config.json", 20, "Cannot read .*config.json"),
        ("tokenizer.json", 20, "tokenizer.json is invalid"),
    ],
)
def test_truncated_file_is_reported(tmp_path, name, size, expected):
    write_model(tmp_path, "llama")
    os.truncate(tmp_path / name, size)
    with pytest.raises(ModelError, match=expected):
        weights.prepare_gguf(str(tmp_path))
