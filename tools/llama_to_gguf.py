#!/usr/bin/env python3
"""Write a SmolLM2 checkpoint as a BF16 GGUF, so that llama.cpp runs the same weights as capbench's own engine.

Usage: llama_to_gguf.py CHECKPOINT_DIR OUT.gguf    (pip install gguf)

Other models need llama.cpp's own convert_hf_to_gguf.py, which in turn needs PyTorch.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint16]  # BF16 values, which NumPy has no type for


def read_weights(path: Path) -> Iterator[tuple[str, Bits]]:
    """Yield each tensor of a safetensors file."""
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    data = np.memmap(path, dtype=np.uint8, mode="r", offset=8 + header_bytes)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, not BF16: use llama.cpp's convert_hf_to_gguf.py")
        start, end = entry["data_offsets"]
        yield name, data[start:end].view(np.uint16).reshape(entry["shape"])


def interleave_rotary_pairs(weight: Bits, heads: int) -> Bits:
    """llama.cpp rotates neighbouring rows; the checkpoint rotates each head's two halves."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(out: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]) -> None:
    vocab = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocab, key=vocab.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def add_chat_template(out: gguf.GGUFWriter, path: Path) -> None:
    if path.exists() and (template := json.loads(path.read_text(encoding="utf-8")).get("chat_template")):
        out.add_chat_template(template)


def add_weights(out: gguf.GGUFWriter, path: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in read_weights(path):
        if "q_proj" in name:
            weight = interleave_rotary_pairs(weight, config["num_attention_heads"])
        elif "k_proj" in name:
            weight = interleave_rotary_pairs(weight, config["num_key_value_heads"])
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            sys.exit(f"{path}: a Llama model has no tensor {name}: use llama.cpp's convert_hf_to_gguf.py")
        if weight.ndim == 1:  # llama.cpp wants its norms in F32
            out.add_tensor(gguf_name, (weight.astype(np.uint32) << 16).view(np.float32))
        else:
            raw = np.ascontiguousarray(weight).view(np.uint8)
            out.add_tensor(gguf_name, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)


def convert(folder: Path, target: Path) -> None:
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    splitters = [step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
    if config["model_type"] != "llama" or splitters != ["Digits", "ByteLevel"]:
        sys.exit(f"{folder} is not a SmolLM2 checkpoint: use llama.cpp's convert_hf_to_gguf.py")
    out = gguf.GGUFWriter(target, "llama")
    add_shape(out, config)
    add_tokenizer(out, tokenizer, config)
    add_chat_template(out, folder / "tokenizer_config.json")
    add_weights(out, folder / "model.safetensors", config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a SmolLM2 checkpoint as a BF16 GGUF.")
    parser.add_argument("checkpoint", type=Path, help="a folder with config.json, tokenizer.json and model.safetensors")
    parser.add_argument("out", type=Path, help="the GGUF file to write")
    args = parser.parse_args()
    try:
        convert(args.checkpoint, args.out)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()
