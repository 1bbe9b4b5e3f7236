#!/usr/bin/env python3
"""Make the tests' GGUF files, and their expected values with other people's code.

Usage: make_expected_gguf.py    (needs torch, transformers, gguf, and llama.cpp's llama-tokenize on the PATH)

Weights are random blocks. gguf dequantises them, transformers reads the file and gives the tokens, and llama.cpp gives
each vocabulary's ids.
"""

import copy
import itertools
import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from make_expected import LLAMA3_SCALING, SPECIAL, TESTDATA, TEXTS, expect_tokens_of, write_json

# Where each type's blocks keep their half-precision factors.
FACTORS = {
    "Q8_0": [0], "Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "IQ4_NL": [0],
    "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208], "IQ4_XS": [0], "IQ3_S": [0],
}  # fmt: skip
# The second factor, as a multiple of the first, that centres the values on zero.
CENTRES = {"Q4_1": -7.5, "Q5_1": -15.5, "Q4_K": 7.5, "Q5_K": 15.5}
FUSIONS = {
    "attn_qkv": ("attn_q", "attn_k", "attn_v"),
    "attn_qkv_gate": ("attn_qkv", "attn_gate"),
    "ssm_beta_alpha": ("ssm_beta", "ssm_alpha"),
    "ffn_gate_up_exps": ("ffn_gate_exps", "ffn_up_exps"),
}
VOCABULARY, HEADS, KV_HEADS, HEAD = 131, 4, 2, 16
KEY_HEADS, VALUE_HEADS, STATE, TAPS = 2, 4, 16, 4
EXPERTS, ACTIVE = 5, 2
rng = np.random.default_rng(1)


def random_weights(kind: str, shape: tuple[int, ...], deviation: float) -> np.ndarray:
    dtype = gguf.GGMLQuantizationType[kind]
    if kind not in FACTORS:
        return gguf.quantize((deviation * rng.standard_normal(shape)).astype(np.float32), dtype)
    data = rng.integers(0, 256, gguf.quant_shape_to_byte_shape(shape, dtype), np.uint8)
    blocks = data.reshape(-1, gguf.GGML_QUANT_SIZES[dtype][1])
    factors = rng.uniform(0.5, 1.5, (len(blocks), 1)) * rng.choice([-1, 1], (len(blocks), 1))
    for _ in range(2):  # the first pass finds what deviation a factor gives
        for offset, multiple in zip(FACTORS[kind], (1, CENTRES.get(kind, 0)), strict=False):
            blocks[:, offset : offset + 2] = (factors * multiple).astype(np.float16).view(np.uint8)
        factors *= deviation / gguf.dequantize(data, dtype).std()
    return data


@dataclass
class Tiny:
    """A model whose matrices take the given types in turn, as far as their widths allow."""

    arch: str
    kinds: str
    hidden: int = 64
    layers: int = 2
    mlp: int = 32
    tied: bool = False
    fused: bool = False
    split: bool = False
    tensors: dict[str, tuple[str, np.ndarray]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.hybrid, self.mixture = self.arch.startswith("qwen35"), self.arch.endswith("moe")
        self.turns = itertools.cycle(self.kinds.split())
        self.matrix("token_embd", VOCABULARY, self.hidden)
        self.floats("output_norm.weight", self.hidden, mean=0)
        if not self.tied:
            self.matrix("output", VOCABULARY, self.hidden)
        for layer in range(self.layers):
            at = f"blk.{layer}."
            self.floats(at + "attn_norm.weight", self.hidden, deviation=0.3)
            if self.hybrid and layer % 2 == 0:
                self.delta_net(at)
            else:
                self.attention(at)
            self.floats(
                at + ("post_attention_norm" if self.hybrid else "ffn_norm") + ".weight", self.hidden, deviation=0.3
            )
            self.feed_forward(at)

    def matrix(self, name: str, *shape: int, like: str = "") -> None:
        """A matrix that will be fused with another must be like it."""
        fitting = (k for k in self.turns if shape[-1] % gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[k]][0] == 0)
        kind = self.tensors[like + ".weight"][0] if like and self.fused else next(fitting)
        self.tensors[name + ".weight"] = kind, random_weights(kind, shape, 1.5 / shape[-1] ** 0.5)

    def floats(self, name: str, *shape: int, mean: float = 1, deviation: float = 1) -> None:
        self.tensors[name] = "F32", (mean + deviation * rng.standard_normal(shape)).astype(np.float32)

    def attention(self, at: str) -> None:
        rows = {
            "attn_q": HEADS * HEAD * (2 if self.hybrid else 1),
            "attn_k": KV_HEADS * HEAD,
            "attn_v": KV_HEADS * HEAD,
        }
        for name, count in rows.items():
            self.matrix(at + name, count, self.hidden, like="" if name == "attn_q" else at + "attn_q")
            if self.arch == "qwen2":
                self.floats(at + name + ".bias", count, mean=0)
            if self.arch.startswith("qwen3") and name != "attn_v":
                self.floats(at + name + "_norm.weight", HEAD, deviation=0.3)
        self.matrix(at + "attn_output", self.hidden, HEADS * HEAD)

    def delta_net(self, at: str) -> None:
        channels, values = (2 * KEY_HEADS + VALUE_HEADS) * STATE, VALUE_HEADS * STATE
        self.matrix(at + "attn_qkv", channels, self.hidden)
        self.matrix(at + "attn_gate", values, self.hidden, like=at + "attn_qkv")
        self.matrix(at + "ssm_beta", VALUE_HEADS, self.hidden)
        self.matrix(at + "ssm_alpha", VALUE_HEADS, self.hidden, like=at + "ssm_beta")
        self.matrix(at + "ssm_out", self.hidden, values)
        self.floats(at + "ssm_conv1d.weight", channels, TAPS, mean=0, deviation=0.5)
        self.floats(at + "ssm_norm.weight", STATE, deviation=0.3)
        self.floats(at + "ssm_dt.bias", VALUE_HEADS, mean=0)
        self.tensors[at + "ssm_a"] = "F32", -np.exp(rng.uniform(-4, 0, VALUE_HEADS)).astype(np.float32)

    def feed_forward(self, at: str) -> None:
        stacks: dict[str, tuple[int, ...]] = {"_exps": (EXPERTS,)} if self.mixture else {"": ()}
        if self.mixture:
            self.floats(at + "ffn_gate_inp.weight", EXPERTS, self.hidden, mean=0, deviation=1.5 / self.hidden**0.5)
        if self.mixture and self.hybrid:
            stacks["_shexp"] = ()
            self.floats(at + "ffn_gate_inp_shexp.weight", self.hidden, mean=0, deviation=1.5 / self.hidden**0.5)
        for suffix, stack in stacks.items():
            self.matrix(f"{at}ffn_gate{suffix}", *stack, self.mlp, self.hidden)
            self.matrix(f"{at}ffn_up{suffix}", *stack, self.mlp, self.hidden, like=f"{at}ffn_gate{suffix}")
            self.matrix(f"{at}ffn_down{suffix}", *stack, self.hidden, self.mlp)

    def fuse(self) -> None:
        for layer, suffix, whole in itertools.product(range(self.layers), (".weight", ".bias"), FUSIONS):
            names = [f"blk.{layer}.{part}{suffix}" for part in FUSIONS[whole]]
            if all(name in self.tensors for name in names):
                kinds, parts = zip(*(self.tensors.pop(name) for name in names), strict=True)
                self.tensors[f"blk.{layer}.{whole}{suffix}"] = (
                    kinds[0],
                    np.concatenate(parts, axis=int("exps" in whole)),
                )

    def write(self, path: Path, predictors: int = 0, **splitting: Any) -> None:
        out = gguf.GGUFWriter(path, self.arch, **splitting)
        out.add_context_length(512)
        out.add_embedding_length(self.hidden)
        out.add_block_count(self.layers + predictors)
        out.add_feed_forward_length(self.mlp)
        out.add_head_count(HEADS)
        out.add_head_count_kv(KV_HEADS)
        out.add_key_length(HEAD)
        out.add_value_length(HEAD)
        out.add_rope_dimension_count(HEAD // 2 if self.hybrid else HEAD)
        out.add_rope_freq_base(500)
        out.add_layer_norm_rms_eps(1e-5)
        out.add_vocab_size(VOCABULARY)
        out.add_token_list([str(i) for i in range(VOCABULARY)])
        if predictors:
            out.add_nextn_predict_layers(predictors)
        if self.mixture:
            out.add_expert_count(EXPERTS)
            out.add_expert_used_count(ACTIVE)
            out.add_expert_feed_forward_length(self.mlp)
        if self.hybrid:
            out.add_expert_shared_feed_forward_length(self.mlp)
            out.add_rope_dimension_sections([2, 1, 1, 0])
            out.add_full_attention_interval(2)
            out.add_ssm_conv_kernel(TAPS)
            out.add_ssm_state_size(STATE)
            out.add_ssm_group_count(KEY_HEADS)
            out.add_ssm_time_step_rank(VALUE_HEADS)
            out.add_ssm_inner_size(VALUE_HEADS * STATE)
        for name, (kind, data) in self.tensors.items():
            out.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[kind])
        finish(out)


def finish(out: gguf.GGUFWriter) -> None:
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def dequantised(tiny: Tiny) -> Tiny:
    plain = copy.copy(tiny)
    plain.tensors = {
        name: ("F32", gguf.dequantize(data, gguf.GGMLQuantizationType[kind]))
        for name, (kind, data) in tiny.tensors.items()
    }
    return plain


def read_with_transformers(plain: Tiny) -> Any:
    """transformers reads a file that is neither fused nor split, and is told what it would otherwise guess."""
    if plain.arch == "qwen35moe":
        return read_hybrid_mixture(plain)
    with tempfile.TemporaryDirectory() as folder:
        plain.write(Path(folder) / "plain.gguf")
        config = transformers.AutoConfig.from_pretrained(folder, gguf_file="plain.gguf")
        config.head_dim, config.tie_word_embeddings = HEAD, plain.tied
        if plain.arch == "qwen3moe":
            config.norm_topk_prob, config.moe_intermediate_size = True, plain.mlp
        if plain.arch == "llama":
            config.rope_parameters = {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3_SCALING}
        return transformers.AutoModelForCausalLM.from_pretrained(
            folder, gguf_file="plain.gguf", config=config, dtype=torch.float32, attn_implementation="eager"
        )


def read_hybrid_mixture(plain: Tiny) -> Any:
    """Some releases read only the dense kind. It gets the shared expert as its MLP, and the rest are copied in."""
    dense = copy.copy(plain)
    dense.arch, dense.mixture = "qwen35", False
    routed = {name: torch.tensor(data) for name, (_, data) in plain.tensors.items() if re.search("_exps|_inp", name)}
    dense.tensors = {name.replace("_shexp", ""): both for name, both in plain.tensors.items() if name not in routed}
    read = read_with_transformers(dense)
    weights = {name.replace(".mlp.", ".mlp.shared_expert."): weight for name, weight in read.state_dict().items()}
    for layer in range(plain.layers):
        at, to = f"blk.{layer}.ffn_", f"model.layers.{layer}.mlp."
        weights[to + "gate.weight"] = routed[at + "gate_inp.weight"]
        weights[to + "shared_expert_gate.weight"] = routed[at + "gate_inp_shexp.weight"][None]
        weights[to + "experts.gate_up_proj"] = torch.cat([routed[f"{at}{m}_exps.weight"] for m in ("gate", "up")], 1)
        weights[to + "experts.down_proj"] = routed[at + "down_exps.weight"]
    keys = read.config.to_dict() | {"model_type": "qwen3_5_moe_text", "num_experts": EXPERTS}
    keys |= {"num_experts_per_tok": ACTIVE, "moe_intermediate_size": plain.mlp}
    keys |= {"shared_expert_intermediate_size": plain.mlp, "quantization_config": None}
    config = transformers.AutoConfig.for_model(**{key: value for key, value in keys.items() if value is not None})
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32, attn_implementation="eager")
    model.load_state_dict(weights)
    return model.eval()


def tiny_model(tiny: Tiny) -> None:
    folder = TESTDATA / "checkpoints" / f"gguf_{tiny.arch}"
    shutil.rmtree(folder, ignore_errors=True)
    model = read_with_transformers(dequantised(tiny))
    expect_tokens_of(model, folder / "expected.json")
    if tiny.arch == "llama":
        plain = 500.0 ** -(np.arange(0, HEAD, 2) / HEAD)
        tiny.tensors["rope_freqs.weight"] = "F32", (plain / model.model.rotary_emb.inv_freq.numpy()).astype(np.float32)
    if tiny.hybrid:
        tiny.floats(f"blk.{tiny.layers}.nextn.enorm.weight", tiny.hidden)
    if tiny.fused:
        tiny.fuse()
    splitting = {"split_max_tensors": 12, "small_first_shard": True} if tiny.split else {}
    tiny.write(folder / "model.gguf", predictors=int(tiny.hybrid), **splitting)


def expect_values() -> None:
    cases = {}
    for kind in ("F32", "F16", "BF16", *FACTORS):
        dtype = gguf.GGMLQuantizationType[kind]
        data = random_weights(kind, (1, max(2 * gguf.GGML_QUANT_SIZES[dtype][0], 8)), 1)
        values = gguf.dequantize(data, dtype).astype(np.float32)
        cases[kind] = {"blocks": data.tobytes().hex(), "float32": values.tobytes().hex()}
    write_json(TESTDATA / "gguf" / "values.json", cases)


def vocabulary(pre: str, source: str) -> None:
    """Gives one of the tiny tokenizers a pre-tokenizer's name, or scores if that is "default"."""
    model = json.loads((TESTDATA / "tokenizers" / source / "tokenizer.json").read_text())["model"]
    pieces = sorted(model["vocab"], key=model["vocab"].get)
    path = TESTDATA / "gguf" / f"vocabulary-{pre}.gguf"
    out = gguf.GGUFWriter(path, "llama")
    out.add_tokenizer_model("llama" if model["byte_fallback"] else "gpt2")
    out.add_tokenizer_pre(pre)
    # A piece that begins or ends with white space must keep it.
    pieces += ["\r", "\t\n"] if model["byte_fallback"] else []
    out.add_token_list(pieces)
    out.add_token_types([3 if p in SPECIAL else 6 if p.startswith("<0x") else 1 for p in pieces])
    if model["byte_fallback"]:
        out.add_token_scores([-float(i // 3) for i in range(len(pieces))])
    else:
        out.add_token_merges([" ".join(merge) for merge in model["merges"]])
    out.add_bos_token_id(1)
    out.add_eos_token_id(2)
    out.add_chat_template("  {{ bos_token }}{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %} ")
    finish(out)
    cases = []
    for text in TEXTS[1:-1]:
        command = ["llama-tokenize", "--model", str(path), "--stdin", "--ids", "--no-escape", "--log-disable"]
        ids = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
        cases.append({"text": text, "ids": json.loads(ids)})
    write_json(path.with_suffix(".json"), cases)


def main() -> None:
    expect_values()
    for pre in ("llama-bpe", "qwen2", "qwen35", "smollm", "tekken"):
        vocabulary(pre, "llama3")
    vocabulary("default", "llama2")
    tiny_model(Tiny("llama", "Q6_K Q4_K Q5_K IQ4_XS Q5_0 IQ3_S Q4_1", hidden=256, tied=True, split=True))
    tiny_model(Tiny("qwen2", "Q4_0 Q8_0 Q5_1 F16 IQ4_NL", fused=True))
    tiny_model(Tiny("qwen3", "BF16 Q5_0 F32 Q4_1 F16", layers=1))
    tiny_model(Tiny("qwen3moe", "Q8_0 Q4_0 IQ4_NL Q5_1", fused=True))
    tiny_model(Tiny("qwen35", "Q8_0 Q5_0 Q4_0", layers=3, fused=True))
    tiny_model(Tiny("qwen35moe", "Q4_K Q6_K Q8_0 IQ3_S IQ4_XS Q4_0", hidden=256))


if __name__ == "__main__":
    main()
