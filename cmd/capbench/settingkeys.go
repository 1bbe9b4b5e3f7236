package main

import (
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/models"
)

// usages has every setting that can be a flag, a CAPBENCH_ variable and, but for those in ofOutput, a key of a campaign file.
var usages = map[string]string{
	"name":           "a `NAME` to record the campaign under",
	"task":           "the `TASK`: generate, decide or forward (default: the preset's, or generate)",
	"calls":          "call a forward `N` times in each repeat (default 64)",
	"atol":           "the absolute `TOLERANCE` of a forward's outputs (default: by their type and size)",
	"rtol":           "the relative `TOLERANCE` of a forward's outputs (default: by their type)",
	"device":         "the `DEVICE`: cpu, cuda, hip or tenstorrent, with an optional :index (default: the best present)",
	"model":          "the `MODEL`: a folder, a GGUF file, a Hugging Face id or seeded:NAME (default " + models.DefaultPreset + ")",
	"max_tokens":     "decode `N` tokens for each prompt (default 64)",
	"repeat":         "run each prompt `N` times in a leg (default 5)",
	"warmup":         "leave the first `N` repeats of a leg out of its speed (default 1)",
	"triples":        "run `N` legs of each arm, or with auto 6, 12 or 18, as the noise requires (default 6)",
	"self_check":     "measure this machine's noise by running the last arm against itself, or with --self-check=`ARM` another",
	"lock":           "also hold the lock `FILE`, as flock(1) would",
	"trace":          "write a timeline for Perfetto to `FILE`",
	"concurrency":    "keep `N` requests in flight (default 1)",
	"witness":        "count each arm's launches, waits and copies in a further leg (default: for your own engine on an accelerator)",
	"min_speedup":    "fail unless the last arm is at least `X` times as fast as the first, by its interval's lower bound",
	"max_regression": "fail if the interval shows the last arm slower than the first by more than this `SHARE`, such as 2%",
	"against":        "compare each arm with itself in an earlier campaign: its `ID`, or last",
	"strict":         "fail if anything is unchecked, or there are under 6 triples",
	"timeout":        "the longest that one leg may take, as a `DURATION` (default 10m)",
	"reset":          "reset a Tenstorrent card before each leg",
	"equivalence":    "call arms equivalent if the interval is within this `SHARE` of 1 (default 2%)",
	"near_tie":       "the widest gap between two logits, in `NATS`, that counts as a near-tie (default 0.5)",
	"mean_kl":        "the highest mean KL divergence in a bucket, in `NATS` (default 1e-4)",
	"max_kl":         "the highest KL divergence at any step, in `NATS` (default 1e-2)",
	"disagreements":  "allow `N` steps of a bucket to differ in their top choice (default 0)",
	"battery":        "run the battery after your own prompts; --battery=false spares a slow engine (default true)",
	"processes":      "give each arm `N` fresh processes on a short prompt (default 15)",
	"longest_prompt": "try prompts of up to `N` tokens (default 16384, or 1024 with a built-in arm on a CPU)",
	"prove":          "run the battery too: batches, many lengths and other kinds of request",
	"budget":         "the time for the battery and for shrinking a failure, as a `DURATION` (default 10m)",
	"shrink":         "after a failure, search for a small campaign file that shows it (default true, but not in a run without --prove)",
	"preset":         "run a well-known engine by the `NAME` that capbench init lists",
	"prompts_file":   "read prompts from a `FILE` of text, JSON Lines or ShareGPT",
	"prompts_count":  "take a sample of `N` prompts from the file (default: all, or 100 of over 1,000)",
	"chat":           "put each prompt of text in the model's chat template, as a user's message",
	"reference":      "check every arm against what compare --save kept in `FILE`",
	"save":           "if the comparison is clean, keep what was said in `FILE`, as a reference",
	"prompt_tokens":  "make up a prompt of `N` tokens",
	"seed":           "the seed `NUMBER` of random choices, such as a sample of prompts (default 1)",
	"sweep":          "run a campaign for each of a key's values, as `KEY=A,B,C`; repeat it to cross several",
	"record":         "the record's `DIR` (default " + recorded.DefaultDir + ")",
	"python":         "for Tenstorrent, the Python `PROGRAM` that has ttnn (default: python3 on PATH)",
	"format":         "print the result in this `FORMAT`: text, md or json",
	"json":           "print JSON",
}

var switches = []string{"chat", "json", "strict", "reset", "witness", "battery", "prove", "shrink"}

// ofOutput are the settings that say how to show a result, which no file has.
var ofOutput = []string{"json", "format", "trace"}
