package models_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

func ggufBytes(t testing.TB, architecture string) []byte {
	return testkit.Read(t, testkit.Data(t, "checkpoints", "gguf_"+architecture, "model.gguf"))
}

func saved(t testing.TB, contents []byte) string {
	return testkit.Write(t, filepath.Join(t.TempDir(), "model.gguf"), contents)
}

// text and number spell values as a GGUF header does.
func text(s string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(s))), s...)
}

func number(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }

// patched overwrites the bytes that lie so far after a key or a tensor's name.
func patched(t *testing.T, file []byte, name string, after int, with []byte) []byte {
	t.Helper()
	at := bytes.Index(file, text(name))
	if at < 0 {
		t.Fatalf("the file has no %s", name)
	}
	file = slices.Clone(file)
	copy(file[at+len(text(name))+after:], with)
	return file
}

// withKeys adds keys, whose values are strings or uint32s, and a last one that keeps the data aligned.
func withKeys(file []byte, added keys) []byte {
	const countAt, keysAt, uint32Type, stringType = 16, 24, 4, 8
	var entries []byte
	for key, value := range added {
		if s, isString := value.(string); isString {
			entries = slices.Concat(entries, text(key), number(stringType), text(s))
		} else {
			entries = slices.Concat(entries, text(key), number(uint32Type), number(uint32(value.(int))))
		}
	}
	entries = slices.Concat(entries, text("filler"), number(stringType))
	entries = append(entries, text(string(make([]byte, -(len(entries)+8)&31)))...)
	count := binary.LittleEndian.Uint64(file[countAt:]) + uint64(len(added)) + 1
	return slices.Concat(file[:countAt], binary.LittleEndian.AppendUint64(nil, count), entries, file[keysAt:])
}

// The places of a matrix's fields, after its name.
const dimensionsAt, typeAt, offsetAt = 4, 20, 24

func TestWhatAGGUFNeedsAndWeLackIsRefusedByName(t *testing.T) {
	file := ggufBytes(t, "qwen3")
	for word, contents := range map[string][]byte{
		"gemma":          patched(t, file, "general.architecture", 4, text("gemma")),
		"Q2_K":           patched(t, ggufBytes(t, "qwen35moe"), "token_embd.weight", typeAt, number(10)),
		"MXFP4":          patched(t, file, "token_embd.weight", typeAt, number(39)),
		"(250)":          patched(t, file, "token_embd.weight", typeAt, number(250)),
		"deepseek-coder": withKeys(file, keys{"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "deepseek-coder"}),
		"bert":           withKeys(file, keys{"tokenizer.ggml.model": "bert"}),
		"yarn":           withKeys(file, keys{"qwen3.rope.scaling.type": "yarn"}),
		"factor 2":       withKeys(file, keys{"qwen3.rope.scaling.factor": 2}),
		"expert_count":   withKeys(file, keys{"qwen3.expert_count": 8}),
		"value_length":   patched(t, file, "qwen3.attention.value_length", 4, number(8)),
		"big-endian":     slices.Concat([]byte("GGUF\x00\x00\x00\x03"), file[8:]),
	} {
		testkit.WantError(t, openError(t, saved(t, contents)), problem.ExitRefused, word)
	}
}

func TestADamagedGGUFIsBadInputWithItsCause(t *testing.T) {
	file, huge := ggufBytes(t, "qwen3"), bytes.Repeat([]byte{0x7f}, 8)
	for word, contents := range map[string][]byte{
		"cut off after 0 bytes":       nil,
		"Git LFS":                     []byte("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
		"not a GGUF file":             []byte("<!DOCTYPE html><title>Not found</title>"),
		"version is 9":                slices.Concat(file[:4], number(9), file[8:]),
		"count too large":             slices.Concat(file[:8], huge, file[16:]),
		"header is cut off":           file[:700],
		"the file is cut off":         file[:len(file)-40],
		`"output.weight" needs`:       patched(t, file, "output.weight", offsetAt, huge),
		"inside the one before":       patched(t, file, "output.weight", offsetAt, number(0)),
		"which Q5_0 cannot hold":      patched(t, file, "output.weight", dimensionsAt, number(48)),
		"has shape [130 64]":          patched(t, file, "output.weight", dimensionsAt+8, number(130)),
		"blk.1.attn_norm.weight":      patched(t, file, "qwen3.block_count", 4, number(2)),
		"4000000000":                  patched(t, file, "qwen3.embedding_length", 4, number(4e9)),
		"lacks qwen3.context_length":  bytes.Replace(file, []byte("context_length"), []byte("context_lengtH"), 1),
		"blk.0.attn_v.weight":         bytes.Replace(file, []byte("attn_v.weight"), []byte("attn_w.weight"), 1),
		"is in both":                  bytes.Replace(file, []byte("attn_v.weight"), []byte("attn_k.weight"), 1),
		"sliding_window is not a num": withKeys(file, keys{"qwen3.attention.sliding_window": "wide"}),
	} {
		testkit.WantError(t, openError(t, saved(t, contents)), problem.ExitBadInput, word)
	}
}

func TestAnyCutOrFlippedHeaderIsAnErrorOrAModel(t *testing.T) {
	file, path, random := ggufBytes(t, "qwen35"), saved(t, nil), rand.New(rand.NewPCG(1, 2))
	for range 150 {
		testkit.Write(t, path, file[:random.IntN(len(file)-32)])
		testkit.WantError(t, openError(t, path), problem.ExitBadInput, "cut off")

		flipped := slices.Clone(file)
		flipped[random.IntN(3000)] ^= 1 << random.IntN(8)
		testkit.Write(t, path, flipped)
		if err := openError(t, path); problem.ExitCode(err) == problem.ExitIncomplete {
			t.Errorf("neither bad input nor a refusal: %v", err)
		}
	}
}

func TestAGGUFHasItsOwnChatTemplate(t *testing.T) {
	// The vocabulary spells each number below 131, and nothing else.
	model := testkit.Model(t, saved(t, withKeys(ggufBytes(t, "qwen3"), keys{
		"tokenizer.ggml.model": "llama", "tokenizer.ggml.add_space_prefix": 0, "tokenizer.ggml.bos_token_id": 0,
		"tokenizer.chat_template": " {{ bos_token }} {{ messages[0].content }} ",
	})))
	text, ids, err := model.EncodeChat([]models.Message{{Role: "user", Content: "42"}})
	if err != nil || text != " 0 42 " || !slices.Equal(ids, []int32{0, 42}) {
		t.Errorf("got %q, %v and %v", text, ids, err)
	}
}

func TestASplitGGUFOpensByAnyPartOrItsFolder(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS(testkit.Data(t, "checkpoints", "gguf_llama"))))
	parts, _ := filepath.Glob(filepath.Join(dir, "*.gguf"))
	for _, name := range append(parts, dir) {
		if model := testkit.Model(t, name); model.Path() != parts[0] || model.Seeded() || model.HasTokenizer() {
			t.Errorf("%s opens as %s, want %s with no tokenizer", name, model.Path(), parts[0])
		}
	}
	testkit.Must(t, os.Rename(parts[1], filepath.Join(dir, "renamed.gguf")))
	testkit.WantError(t, openError(t, parts[0]), problem.ExitBadInput, parts[1])
	testkit.WantError(t, openError(t, filepath.Join(dir, "renamed.gguf")), problem.ExitBadInput, "one of 3 parts")
	testkit.WantError(t, openError(t, dir), problem.ExitBadInput, "2 GGUF models")
}

func TestAGGUFIsKnownByItsContentsAndHasTheirDigest(t *testing.T) {
	contents := ggufBytes(t, "qwen2")
	sum, err := testkit.Model(t, testkit.Write(t, filepath.Join(t.TempDir(), "sha256-blob"), contents)).Digest(t.Context())
	if want := fmt.Sprintf("%x", sha256.Sum256(contents)); sum != want {
		t.Errorf("the digest is %s (%v), want %s", sum, err, want)
	}
}

func TestEveryPartOfAGGUFComesFromTheHub(t *testing.T) {
	source := testkit.Data(t, "checkpoints", "gguf_llama")
	hub, want := newHub(t, source), testkit.Model(t, source).Config
	const file = "model-00002-of-00003.gguf"
	for _, name := range []string{hubID + "/" + file, hubID + ":" + file, hubID + "@main/" + file, "hf://" + hubID + "/" + file + "@" + hubCommit} {
		if got := testkit.Model(t, name).Config; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	if got := hub.downloads(); len(got) != 3 {
		t.Errorf("downloaded %v, want each of three parts once", got)
	}
	testkit.WantError(t, openError(t, hubID+"/absent.gguf"), problem.ExitBadInput, "not a file on this machine", "not on the Hub")
	testkit.WantError(t, openError(t, hubID), problem.ExitBadInput, hubID+"/FILE.gguf")
	testkit.WantError(t, openError(t, "folder/absent.gguf"), problem.ExitBadInput, "does not exist")
}

func TestAStepReadsAGGUFsRealBytes(t *testing.T) {
	// gguf_qwen3 has one layer. In order: the head in Q5_0, then F32, Q4_1, F16, BF16, Q5_0, F32 and Q4_1.
	const want = 131*64*22/32 + 64*64*4 + 32*64*20/32 + 32*64*2 + 64*64*2 + 32*64*22/32 + 32*64*4 + 64*32*20/32
	if got := testkit.Model(t, saved(t, ggufBytes(t, "qwen3"))).BytesPerStep(0, 2); got != want {
		t.Errorf("a step reads %d bytes, want %d", got, want)
	}
}

func TestWideningRoundsAndPutsRotatedValuesHalfAHeadApart(t *testing.T) {
	key := testkit.Model(t, testkit.Data(t, "checkpoints", "gguf_llama")).Weights.Layers[0].Key
	stored, widened := make([]float32, 32*256), make([]byte, 32*256*bf16.Size)
	key.ReadBF16(widened[:256*bf16.Size], 0)
	key.ReadBF16(widened[256*bf16.Size:], 1)
	key.Type.Decode(stored, key.Data)
	for row, from := range map[int]int{0: 0, 1: 2, 7: 14, 8: 1, 15: 15, 17: 18, 24: 17} { // heads have 16 rows
		for i := range 256 {
			if got, want := bf16.At(widened, row*256+i), stored[from*256+i]; math.Abs(float64(got-want)) > math.Abs(float64(want))/256 {
				t.Fatalf("row %d has %g at %d, but stored row %d has %g", row, got, i, from, want)
			}
		}
	}
}

func FuzzGGUF(f *testing.F) {
	f.Add(ggufBytes(f, "qwen3"))
	f.Add(testkit.Read(f, testkit.Data(f, "gguf", "vocabulary-default.gguf")))
	path := saved(f, nil)
	f.Fuzz(func(t *testing.T, contents []byte) {
		testkit.Write(t, path, contents)
		model, err := models.Open(t.Context(), path, models.Options{})
		if err == nil {
			defer model.Close()
			_, err = model.Encode("some text")
		}
		if problem.ExitCode(err) == problem.ExitIncomplete {
			t.Errorf("neither bad input nor a refusal: %v", err)
		}
	})
}
