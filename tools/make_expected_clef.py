#!/usr/bin/env python3
"""Make a tiny random Clef in testdata/checkpoints/clef, and record what its two references answer.

Usage: make_expected_clef.py JOINT_SCHEMA_MODEL.py LLAMA_CPP_DIR LLAMA_SERVER

The first is Cloudflare's own code, which lies beside the published weights. The others are llama.cpp's source, for its
converter, and a llama-server that has /v1/systemone. It needs torch and transformers.
"""

import hashlib
import importlib
import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from make_expected import STORY, TESTDATA, TEXTS, tiny_checkpoint, write_json
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, decoders, normalizers, pre_tokenizers, trainers
from tokenizers.models import BPE
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX as OLD_PATTERN
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as PATTERN

FOLDER = TESTDATA / "checkpoints" / "clef"
VOCABULARY = 600
HEAD = {"hidden_size": 48, "width": 40, "routing_layers": 2, "layers": 2, "heads": 4, "feedforward": 56}
MARKED = "नमस्ते दुनिया, यह हिन्दी है"  # its combining marks are where the two patterns differ
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"]

MIXED = {
    "urgent": {"type": "noul", "instructions": "Is the boat in danger?"},
    "action": {
        "type": "choice",
        "instructions": "What should the keeper do?",
        "criteria": {"wait": None, "signal": "Use the mirror", "Run": "Go to the village", "10": "Count", "9": None},
    },
    "storm": {"type": "score", "instructions": "How bad is the weather?", "criteria": ["calm", "rough", "wild"]},
}
STRUCTURED = {
    "z": {"type": "noul", "instructions": {"b": [1, "<é>"], "a": None}, "criteria": {"false": {"k": 0.5}}},
    MARKED: {"type": "choice", "instructions": MARKED, "criteria": {'é"': [MARKED], "z": "", "😀": True}},
}
# Numbers and escapes as no Python program would write them, and the gaps that only Cloudflare's code fills.
UNTIDY = r"""{"model": "clef", "state": {"n": [3.0, 3.50, 1E2, 1e16, 1.5e15, 0.0001, 0.00001, -0, -0.0, 1e400, 1e-400,
123456789012345678901234567890, 0.1234567890123456789],
"s": "\u003c\/\u00e9\ud83d\ude00\u2028\u007f\u001f\b\f\n\r\t\\\"",
"\uffff": {}, "😀": [], "": false}, "questions": {"is_it": {"type": "noul", "criteria": {"true": null}},
"empty": {"type": "score", "instructions": "", "criteria": [null, 2.50]},
"only": {"type": "choice", "instructions": 7, "criteria": {"one": null}}}}""".replace("\n", " ")


def body(state: object, questions: object) -> str:
    return json.dumps({"model": "clef", "state": state, "questions": questions}, ensure_ascii=False)


def cases() -> list[tuple[str, str, bool]]:
    """Each has a name, a body, and whether llama.cpp builds the same prompt for it."""
    many = {f"q{i}": {"type": "score", "instructions": f"Day {i}?", "criteria": list("abcde")} for i in range(14)}
    return [
        ("three pieces", body(STORY * 3 + STORY[:200], MIXED), True),
        ("one question", body("The lamp went out.", {"dark": {"type": "noul", "instructions": "Dark?"}}), True),
        ("every type", body(STORY[:200], MIXED), True),
        ("structured", body({"wind": [7, 2.5], "log": {"é": "<b>", "a": MARKED}}, STRUCTURED), True),
        ("70 options, across pieces", body(STORY[:300], many), True),
        ("untidy", UNTIDY, False),
        ("a state that is cut", body(STORY * 32, MIXED), False),
    ]


def splitting(pattern: str) -> Any:
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def write_tokenizer(reference: Any) -> None:
    """As in the published files, tokenizer.json has an older pattern, which its configuration overrides."""
    tokenizer = Tokenizer(BPE())
    tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.ByteLevel()
    tokenizer.pre_tokenizer = splitting(PATTERN)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=VOCABULARY - 10, initial_alphabet=alphabet, show_progress=False)
    schema = f'{reference.SYSTEM_PROMPT} OPTION INSTRUCTION FIELD {{"description":"option_id":"}} {MARKED}'
    tokenizer.train_from_iterator(TEXTS + [schema] * 5, trainer)
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.pre_tokenizer = splitting(OLD_PATTERN)
    write_json(FOLDER / "tokenizer.json", json.loads(tokenizer.to_str()))
    write_json(FOLDER / "tokenizer_config.json", {"tokenizer_class": "Qwen3_5Tokenizer", "pretokenize_regex": PATTERN})


def write_checkpoint(reference: Any) -> None:
    tiny_checkpoint(
        "qwen3_5_text",
        folder_name="clef",
        vocab_size=VOCABULARY,
        max_position_embeddings=32768,
        num_hidden_layers=3,
        full_attention_interval=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=64,
        linear_num_key_heads=1,
        linear_key_head_dim=16,
        linear_num_value_heads=2,
        linear_value_head_dim=16,
        rope_parameters={"rope_theta": 1e7, "partial_rotary_factor": 0.25, "mrope_section": [3, 3, 2]},
    )
    write_tokenizer(reference)
    weights = reference.JointSchemaHead(**HEAD).state_dict()
    for name, weight in weights.items():
        if weight.ndim == 2:
            weights[name] = torch.randn_like(weight) * 1.2 / weight.shape[1] ** 0.5
        else:
            weights[name] = 0.3 * torch.randn_like(weight) + (0 if name.endswith("bias") else 1)
    weights |= {"prior_logit_scale": torch.tensor(2.5), "joint_logit_scale": torch.tensor(2.0)}
    save_file({name: weight.bfloat16() for name, weight in weights.items()}, FOLDER / "joint_head.safetensors")
    write_json(FOLDER / "joint_head_config.json", HEAD)


def ask_cloudflare(reference: Any, text: str) -> dict[str, Any]:
    """Run in float32, and keep the probabilities from before the route's rounding."""
    head = reference.JointSchemaHead(**HEAD)
    head.load_state_dict(load_file(FOLDER / "joint_head.safetensors"))
    backbone = transformers.AutoModelForCausalLM.from_pretrained(FOLDER, dtype=torch.float32)
    record = reference.encode_record(transformers.AutoTokenizer.from_pretrained(FOLDER), json.loads(text))
    with torch.inference_mode():
        logits = reference.ClefModel(backbone, head).eval()(reference.collate_records([record], 0, "cpu"))[0]
    ids = record.input_ids
    return {
        "tokens": len(ids),
        "tokens_sha256": hashlib.sha256(struct.pack(f"<{len(ids)}i", *ids)).hexdigest(),
        "cloudflare": {
            question.question_id: dict(zip(question.option_ids, row.softmax(-1).tolist(), strict=True))
            for question, row in zip(record.questions, logits, strict=True)
        },
    }


def convert(source: Path, target: Path) -> None:
    """The converter names a split pattern only for vocabularies that it has seen, so it is told this one's."""
    sys.path.insert(0, str(source))
    converter = importlib.import_module("convert_hf_to_gguf")
    importlib.import_module("conversion.base").TextModel.get_vocab_base_pre = lambda *_: "qwen35"
    sys.argv = ["convert", str(FOLDER), "--outtype", "f32", "--outfile", str(target)]
    converter.main()


@contextmanager
def llama_server(program: str, model: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    sizes = ["-c", "4096", "-b", "4096", "-ub", "4096", "-np", "1", "-t", "1"]
    with subprocess.Popen([program, "-m", str(model), "--port", str(port), *sizes]) as server:
        try:
            while not is_ready(f"http://127.0.0.1:{port}/health"):
                if server.poll() is not None:
                    sys.exit("llama-server ended before it was ready")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1/systemone"
        finally:
            server.terminate()


def is_ready(url: str) -> bool:
    try:
        with urllib.request.urlopen(url):
            return True
    except urllib.error.URLError:
        return False


def ask_server(url: str, text: str) -> object:
    request = urllib.request.Request(url, text.encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    code, source, program = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    sys.path.insert(0, str(code.parent))
    reference = importlib.import_module(code.stem)
    write_checkpoint(reference)
    expected = []
    with tempfile.TemporaryDirectory() as scratch:
        convert(source, Path(scratch, "clef.gguf"))
        with llama_server(program, Path(scratch, "clef.gguf")) as url:
            for name, text, same_prompt in cases():
                case = {"name": name, "request": text} | ask_cloudflare(reference, text)
                expected.append(case | {"llama_cpp": ask_server(url, text) if same_prompt else None})
    made_by = {"transformers": transformers.__version__, "code_sha256": hashlib.sha256(code.read_bytes()).hexdigest()}
    write_json(FOLDER / "decisions.json", made_by | {"cases": expected})


if __name__ == "__main__":
    main()
