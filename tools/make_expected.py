#!/usr/bin/env python3
"""Make the tests' expected values with Hugging Face's own libraries.

Usage: make_expected.py                  rewrite testdata/ (needs torch, transformers and the Hub)
       make_expected.py CHECKPOINT_DIR   write CHECKPOINT_DIR/expected.json, for CAPBENCH_TEST_CHECKPOINT
"""

import json
import random
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors, trainers
from tokenizers.models import BPE

ROOT = Path(__file__).resolve().parent.parent
TESTDATA = ROOT / "testdata"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_LENGTHS = (5, 29, 250)
NEW_TOKENS = 24
LLAMA3_SCALING = {"factor": 8, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}

STORY = (
    "The lighthouse keeper wrote down the weather every hour, though nobody had asked to read it for years. "
    "On the night of the great storm the lamp went out, and she climbed the 212 steps with a can of oil. "
    "From the gallery she could see a fishing boat, low in the water, turning slowly towards the rocks. "
    "She had no radio, and the village was three miles away along a path that the sea had already covered. "
    "So she took the mirror from her bedroom wall, lit every candle in the house, and began to signal. "
    "The skipper later said that he had taken it for a star, until he noticed that it was spelling his name. "
    "In the morning they found the boat on the sand, with its crew asleep under the nets and the cat awake. "
    "The company sent an inspector, who measured the wick, counted the candles and charged her for them. "
    "She paid in herring. The inspector, who had never been given a fish before, entered it in his accounts "
    "under the heading of miscellaneous income, and spent the rest of his career trying to explain it. "
    "When the light was made automatic, she stayed on in the cottage and kept up the log as she always had. "
    "The last entry, in pencil, gives the wind as westerly, the sea as moderate and the visibility as good."
)

TEXTS = [
    "",
    " ",
    "The capital of France is",
    "  two leading spaces, three trailing   ",
    "Tabs\tand\r\nWindows lines\n\n\nand\u00a0odd\u2003spaces\u0085\u2028\x1c\ufeff\u200bhere",
    "I'm sure they'll say it's fine, but WE'VE SEEN what he'd do. Don’t.",
    "In 2024, 1234567 people paid $3.14159 each (up 5%); ½ of them ² ٣٤٥ Ⅷ.",
    "def f(x):\n    return {'a': x ** 2}  # squared\n\n\n\tif x != 0: pass",
    "naïve café, Straße, ǅ, and a decomposed cafe\u0301 with \u212b and ﬁ",
    "东京タワーは高い。서울은 크다. Привет, мир! مرحبا שלום नमस्ते ไทย",
    "👩‍👩‍👧 family, 🇳🇴 flag, 𝕞𝕒𝕥𝕙 and \U0010fffd",
    "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n",
    "<s> spaced </s>tight<s></s> <|im_start <|endoftext|><|endoftext|> x<|end|>",
    "a  <left>  b  <right>  c word in a sword, words; word_ word. <norm> x<norm>",
    "https://example.com/a?b=c&d=%20#e ... ---- ____ !!!!\x00\x7f",
    "a" * 300 + " " * 70 + "b▁c ▁▁d",
    STORY,
]

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|endoftext|>"]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def greedy(model: Any, prompt: list[int]) -> dict[str, object]:
    """Decode without a cache, so that nothing but the model's own forward is trusted."""
    tokens: list[int] = []
    top = []
    for _ in range(NEW_TOKENS):
        with torch.no_grad():
            best = model(torch.tensor([prompt + tokens]), use_cache=False).logits[0, -1].topk(3)
        top.append([[int(i), round(float(v), 5)] for i, v in zip(best.indices, best.values, strict=True)])
        tokens.append(int(best.indices[0]))
    return {"prompt": prompt, "tokens": tokens, "top": top}


def expect_tokens(checkpoint: str, target: Path, source: list[int] | None = None) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        checkpoint, dtype=torch.float32, attn_implementation="eager"
    )
    expect_tokens_of(model, target, source)


def expect_tokens_of(model: Any, target: Path, source: list[int] | None = None) -> None:
    source = source or random.Random(1).choices(range(model.config.get_text_config().vocab_size), k=max(PROMPT_LENGTHS))
    cases = [greedy(model, source[:length]) for length in PROMPT_LENGTHS]
    write_json(target, {"transformers": transformers.__version__, "cases": cases})


def publish(folder: Path, model: Any) -> None:
    """Lay Qwen3.5 out as it is published: nested, with stacked experts, some true F32, and weights to skip."""
    tensors = {"model.visual.merger.norm.bias": torch.ones(4), "mtp.norm.weight": torch.ones(4)}
    for name, weight in model.state_dict().items():
        exact = name.endswith(("A_log", "linear_attn.norm.weight"))
        tensors[name.replace("model.", "model.language_model.")] = weight.float() * 1.001 if exact else weight
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    text = json.loads((folder / "config.json").read_text())
    classes = [name.replace("CausalLM", "ConditionalGeneration") for name in text.pop("architectures")]
    outer = {"architectures": classes, "model_type": text["model_type"].removesuffix("_text"), "text_config": text}
    (folder / "config.json").write_text(json.dumps(outer, indent=2) + "\n")


def tiny_checkpoint(family: str, shard_size: str = "1GB", folder_name: str = "", **options: object) -> None:
    shape = {"vocab_size": 131, "hidden_size": 48, "intermediate_size": 72, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "max_position_embeddings": 512}
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(family, **(shape | heads | options))
    )
    # Larger than the usual initialisation, and with uneven norms, so that every weight sways the tokens.
    for name, weight in model.named_parameters():
        if name.endswith("A_log"):
            weight.data = -4 * torch.rand_like(weight)
        elif weight.ndim == 1:
            signs = torch.randn_like(weight).sign() if name == "model.norm.weight" else 1
            weight.data = (1 + 0.3 * torch.randn_like(weight)) * signs
        else:
            weight.data = torch.randn_like(weight) * 1.5 / weight.shape[-1] ** 0.5
    folder = TESTDATA / "checkpoints" / (folder_name or family.removesuffix("_text"))
    shutil.rmtree(folder, ignore_errors=True)
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size=shard_size)
    (folder / "generation_config.json").unlink()
    if family.endswith("_text"):
        publish(folder, model)
    expect_tokens(str(folder), folder / "expected.json")


def tiny_hybrids() -> None:
    keys: dict[str, Any] = {"linear_num_key_heads": 2, "linear_key_head_dim": 16, "head_dim": 32}
    keys |= {"linear_num_value_heads": 6, "linear_value_head_dim": 8}
    layers = ["linear_attention", "full_attention", "linear_attention"]
    tiny_checkpoint("qwen3_5_text", num_hidden_layers=3, layer_types=layers, linear_conv_kernel_dim=3, **keys)
    keys |= {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    tiny_checkpoint("qwen3_5_moe_text", full_attention_interval=2, shared_expert_intermediate_size=24, **keys)


def trained(tokenizer: Any, alphabet: list[str], special: list[str], limit: int | None = None) -> Any:
    options = {"limit_alphabet": limit} if limit else {}
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=special, initial_alphabet=alphabet, show_progress=False, **options
    )
    tokenizer.train_from_iterator(TEXTS * 2, trainer)
    return tokenizer


def byte_level(pattern: str, *, llama: bool) -> Any:
    """The pipeline of Llama 3, or with NFC and without a beginning-of-text token, of Qwen."""
    tokenizer = Tokenizer(BPE(ignore_merges=llama))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    if llama:
        template = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    else:
        tokenizer.normalizer = normalizers.NFC()
    return trained(tokenizer, pre_tokenizers.ByteLevel.alphabet(), SPECIAL)


def byte_fallback(*, legacy: bool) -> Any:
    """The pipeline of Mistral, or in its legacy form, of Llama 2."""
    trainee = Tokenizer(BPE())
    trainee.pre_tokenizer = pre_tokenizers.Metaspace()
    pieces = SPECIAL + [f"<0x{byte:02X}>" for byte in range(256)]
    model = json.loads(trained(trainee, [], pieces, limit=60).to_str())["model"]
    merges = [tuple(merge) for merge in model["merges"]]
    tokenizer = Tokenizer(BPE(model["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.add_special_tokens(SPECIAL)
    if legacy:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer


def unusual() -> Any:
    """The options that none of the families above uses."""
    tokenizer = Tokenizer(BPE(unk_token="<unk>", fuse_unk=True))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split("\t", "removed"),
            pre_tokenizers.Split(Regex("[.,]"), "merged_with_previous"),
            pre_tokenizers.Split("-", "contiguous"),
            pre_tokenizers.Split(Regex("[^(]+"), "merged_with_next", invert=True),
            pre_tokenizers.Digits(individual_digits=False),
            pre_tokenizers.Metaspace(),
        ]
    )
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 2)])
    return trained(tokenizer, [], SPECIAL, limit=60)


def expect_ids(tokenizer: Any, target: Path) -> None:
    """Besides the texts, try shuffled scraps of them, and decode random ids, which need not spell UTF-8."""
    rng = random.Random(2)
    scraps = [text[at : at + rng.randint(1, 12)] for text in TEXTS[:-1] for at in range(0, len(text), 5)]
    texts = TEXTS + ["".join(rng.choices(scraps, k=8)) for _ in range(40)]
    encoded = [{"text": text, "ids": tokenizer.encode(text).ids} for text in texts]
    samples = [case["ids"] for case in encoded[: len(TEXTS)]] + [rng.choices(range(300), k=20) for _ in range(15)]
    decoded = [{"ids": ids, "text": tokenizer.decode(ids, skip_special_tokens=False)} for ids in samples]
    write_json(target, {"encode": encoded, "decode": decoded})


def tiny_tokenizer(name: str, tokenizer: Any) -> None:
    tokenizer.add_tokens(
        [
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("<right>", rstrip=True, normalized=False),
            AddedToken("word", single_word=True, normalized=False),
            AddedToken("<norm>", normalized=True),
            AddedToken("<|end", normalized=False),
        ]
    )
    folder = TESTDATA / "tokenizers" / name
    write_json(folder / "tokenizer.json", json.loads(tokenizer.to_str()))
    expect_ids(Tokenizer.from_file(str(folder / "tokenizer.json")), folder / "expected.json")


def main() -> None:
    if len(sys.argv) > 1:
        expect_tokens(sys.argv[1], Path(sys.argv[1]) / "expected.json")
        return

    tiny_checkpoint("llama", rope_parameters={"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3_SCALING})
    tiny_checkpoint("mistral", shard_size="40KB", sliding_window=300, head_dim=24, num_key_value_heads=1)
    tiny_checkpoint("qwen3", tie_word_embeddings=True, head_dim=32)
    tiny_checkpoint("qwen3_moe", num_experts=6, num_experts_per_tok=3, moe_intermediate_size=24, norm_topk_prob=True)
    tiny_checkpoint("qwen2", use_sliding_window=False)
    tiny_hybrids()

    tiny_tokenizer("llama3", byte_level(LLAMA3_PATTERN, llama=True))
    tiny_tokenizer("qwen", byte_level(LLAMA3_PATTERN.replace("{1,3}", ""), llama=False))
    tiny_tokenizer("mistral", byte_fallback(legacy=False))
    tiny_tokenizer("llama2", byte_fallback(legacy=True))
    tiny_tokenizer("unusual", unusual())

    tokenizer = Tokenizer.from_pretrained(SMOLLM2)
    expect_ids(tokenizer, TESTDATA / "smollm2" / "ids.json")
    expect_tokens(SMOLLM2, TESTDATA / "smollm2" / "tokens.json", tokenizer.encode(STORY).ids)


if __name__ == "__main__":
    main()
