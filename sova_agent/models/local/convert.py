"""Converts safetensors weights to a quantized GGUF file, without loading a whole tensor."""

import json
import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType
from numpy.typing import NDArray

from sova_agent.errors import ModelError
from sova_agent.models.local.safetensors_reader import TensorInfo, list_tensors
from sova_agent.models.local.vocabulary import write_vocabulary

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}
# llama.cpp's RoPE rotates adjacent dimensions in these, where the weights pair the two halves.
_INTERLEAVED_ROPE = (gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.SMOLLM3)
_MIN_Q4_PARAMETERS = 1e9
_QUANTIZATION_BLOCK_SIZE = 32
_HEADS_PER_SLICE = 8


def read_config(directory: Path) -> dict[str, Any]:
    """Read `config.json` and check that the model can be converted.

    Args:
        directory: A model directory in Hugging Face's layout.

    Returns:
        The configuration, with defaults for `head_dim`, `num_key_value_heads` and
        `rope_parameters`.

    Raises:
        ModelError: The file is missing or invalid, or the architecture is not supported.
    """
    path = directory / "config.json"
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read {path}: {error}") from error
    if config.get("model_type") not in _ARCHITECTURES:
        raise ModelError(
            f"{path} has model_type='{config.get('model_type')}'. The embedded model converts "
            f"{', '.join(_ARCHITECTURES)}. For another architecture, use local:PATH.gguf."
        )
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    rope_type = rope.get("rope_type") or rope.get("type") or "default"
    if rope_type not in ("default", "llama3"):
        raise ModelError(
            f"{path} has rope_type='{rope_type}', which cannot be converted. Use local:PATH.gguf."
        )
    config["rope_parameters"] = {"rope_theta": config.get("rope_theta", 10_000)} | rope
    config["rope_parameters"]["rope_type"] = rope_type
    head_count = config["num_attention_heads"]
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // head_count
    config["num_key_value_heads"] = config.get("num_key_value_heads") or head_count
    return config


def convert_to_gguf(directory: Path, output_path: Path) -> None:
    """Write a model as GGUF: Q8_0 below a billion parameters, else Q4_0 with Q8_0 embeddings.

    Args:
        directory: A directory with `config.json`, `tokenizer.json` and safetensors files.
        output_path: The file to write.

    Raises:
        ModelError: The architecture, the tokenizer or a tensor is not supported.
        OSError: A file cannot be read or written.
    """
    config = read_config(directory)
    architecture = _ARCHITECTURES[config["model_type"]]
    tensors = _map_tensor_names(directory, architecture, config["num_hidden_layers"])
    parameter_count = sum(math.prod(tensor.shape) for tensor in tensors.values())
    types = {name: _select_type(name, tensor, parameter_count) for name, tensor in tensors.items()}

    writer = gguf.GGUFWriter(output_path, gguf.MODEL_ARCH_NAMES[architecture])
    _write_hyperparameters(writer, config)
    write_vocabulary(writer, directory, tensors["token_embd.weight"].shape[0])
    for name, tensor in tensors.items():
        byte_count = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, types[name]))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), byte_count, types[name])
    rope_factors = _compute_rope_factors(config)
    if rope_factors is not None:
        writer.add_tensor_info(
            "rope_freqs.weight", rope_factors.shape, rope_factors.dtype, rope_factors.nbytes
        )
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        head_size = config["head_dim"]
        for name, tensor in tensors.items():
            interleave = architecture in _INTERLEAVED_ROPE and (
                ".attn_q." in name or ".attn_k." in name
            )
            slices = []
            for rows in tensor.iter_rows(head_size * _HEADS_PER_SLICE):
                if interleave:
                    halves = rows.reshape(-1, 2, head_size // 2, *rows.shape[1:])
                    rows = halves.swapaxes(1, 2).reshape(rows.shape)
                slices.append(gguf.quantize(rows, types[name]))
            writer.write_tensor_data(np.concatenate(slices))
        if rope_factors is not None:
            writer.write_tensor_data(rope_factors)
    finally:
        writer.close()


def _map_tensor_names(
    directory: Path, architecture: gguf.MODEL_ARCH, layer_count: int
) -> dict[str, TensorInfo]:
    name_map = gguf.get_tensor_name_map(architecture, layer_count)
    # Some repositories also publish the same weights as `consolidated.safetensors`.
    paths = sorted(directory.glob("model*.safetensors")) or sorted(directory.glob("*.safetensors"))
    tensors = {}
    for tensor in (tensor for path in paths for tensor in list_tensors(path)):
        if tensor.name.endswith(".inv_freq"):
            continue
        name = name_map.get_name(tensor.name, (".weight", ".bias"))
        if name is None:
            raise ModelError(f"{tensor.path} has an unsupported tensor, '{tensor.name}'.")
        tensors[name] = tensor
    if "token_embd.weight" not in tensors:
        raise ModelError(f"{directory} has no safetensors file with the token embeddings.")
    return tensors


def _select_type(name: str, tensor: TensorInfo, parameter_count: int) -> TensorType:
    if len(tensor.shape) == 1:
        return TensorType.F32
    if tensor.shape[-1] % _QUANTIZATION_BLOCK_SIZE:
        return TensorType.F16
    if parameter_count < _MIN_Q4_PARAMETERS or name in ("token_embd.weight", "output.weight"):
        return TensorType.Q8_0
    return TensorType.Q4_0


def _write_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _compute_rope_factors(config: dict[str, Any]) -> NDArray[np.float32] | None:
    """Return the divisor of each RoPE frequency under Llama 3 scaling, or None if unscaled."""
    rope, head_size = config["rope_parameters"], config["head_dim"]
    if rope["rope_type"] != "llama3":
        return None
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    rotations = rope["original_max_position_embeddings"] / wavelengths
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    unscaled_share = np.clip((rotations - low) / (high - low), 0, 1)
    return np.asarray(1 / (unscaled_share + (1 - unscaled_share) / rope["factor"]), np.float32)
