package arms

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

// maxResultBytes is the longest line of results.
const maxResultBytes = 16 << 20

// quickest is the least time that a result may claim, in seconds. Any less and a speed would overflow.
const quickest = 1e-9

// contextFull matches the names that engines give to a full context. One that stops short for its "length" has one too.
var contextFull = regexp.MustCompile(`(?i)context|truncated`)

func readResultsFile(path string, request protocol.Request, times []time.Time) ([]records.Generation, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the results file is gone: %w", err)
	}
	defer file.Close()
	return readResults(file, request, times...)
}

// readResults returns the sound generations before the first bad line, in order. times are when the lines came.
func readResults(r io.Reader, request protocol.Request, times ...time.Time) (generations []records.Generation, err error) {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxResultBytes)
	seen := map[[2]int]bool{}
	for number := 1; err == nil && scanner.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		g, bad := parseResult(line, request)
		if bad == nil && seen[[2]int{g.Repeat, g.Prompt}] {
			bad = fmt.Errorf("repeat %d of prompt %d was reported already", g.Repeat, g.Prompt)
		}
		if bad != nil {
			err = fmt.Errorf("results line %d: %w", number, bad)
		} else {
			generations, seen[[2]int{g.Repeat, g.Prompt}] = append(generations, g), true
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		err = fmt.Errorf("a line of the results is over the limit of %d MiB", maxResultBytes>>20)
	}
	setWallTimes(generations, times)
	sortGenerations(generations)
	return generations, cmp.Or(err, scanner.Err())
}

func sortGenerations(generations []records.Generation) {
	slices.SortFunc(generations, func(a, b records.Generation) int { return cmp.Or(a.Repeat-b.Repeat, a.Prompt-b.Prompt) })
}

func parseResult(line []byte, request protocol.Request) (records.Generation, error) {
	g := records.Generation{Repeat: -1, Prompt: -1}
	if !bytes.HasPrefix(line, []byte("{")) || !bytes.HasSuffix(line, []byte("}")) {
		return g, errors.New("it is not one whole JSON object")
	}
	if textfile.DecodeJSON(line, new(records.Generation)) != nil {
		line = tidied(line)
	}
	switch err := textfile.DecodeJSON(line, &g); {
	case err != nil:
		return g, err
	case g.Repeat < 0 || g.Repeat >= request.Repeat:
		return g, fmt.Errorf(`"repeat" must be from 0 to %d`, request.Repeat-1)
	case g.Prompt < 0 || g.Prompt >= len(request.Prompts):
		return g, fmt.Errorf(`"prompt" must be from 0 to %d`, len(request.Prompts)-1)
	}
	if g.Stream != nil && g.Stream.Last == 0 { // the engine's own key, with another meaning
		g.Stream = nil
	}
	if g.MemoryBytes != nil && *g.MemoryBytes < 0 { // a figure that cannot be true is unknown
		g.MemoryBytes = nil
	}
	g.Calls = nil
	if request.Task != records.Generate {
		return parseTaskResult(g, line, request)
	}
	if g.Text != nil && strings.ContainsRune(*g.Text, utf8.RuneError) {
		var exact struct{ Text textfile.Exact }
		_ = json.Unmarshal(line, &exact) // the line has been read once
		g.Text = new(textfile.Spelled(string(exact.Text)))
	}
	return checked(g, tokensDue(g, request))
}

// tokensDue returns the prompt's own max_tokens, unless the engine knows only the request's.
func tokensDue(g records.Generation, request protocol.Request) int {
	own := request.TokensFor(g.Prompt)
	if g.MaxTokens == 0 && cmp.Or(len(g.Tokens), g.TokenCount) != own {
		return request.MaxTokens
	}
	return own
}

// checked returns a generation with a full context named as such, and what is wrong with it.
func checked(g records.Generation, maxTokens int) (records.Generation, error) {
	count := cmp.Or(len(g.Tokens), g.TokenCount, maxTokens)
	if contextFull.MatchString(g.FinishReason) || g.FinishReason == "length" && count < maxTokens {
		g.FinishReason = records.FullContext
	}
	return g, checkGeneration(g, maxTokens)
}

func checkGeneration(g records.Generation, maxTokens int) error {
	count := cmp.Or(len(g.Tokens), g.TokenCount)
	switch short := (g.Tokens != nil || g.TokenCount > 0) && count < maxTokens; {
	case g.TokenCount < 0 || g.TokenCount > 0 && g.TokenCount != count:
		return fmt.Errorf("its token_count is %d, and it has %d ids", g.TokenCount, len(g.Tokens))
	case count > maxTokens:
		return fmt.Errorf("it has %d tokens, but max_tokens is %d", count, maxTokens)
	case short && g.FinishReason == "":
		return fmt.Errorf("it has %d tokens of %d, and no finish_reason to say why", count, maxTokens)
	case short && !g.AtEndOfText() && g.FinishReason != records.FullContext:
		return fmt.Errorf("it has %d tokens of %d, and its finish_reason is %.40q, which is neither end-of-text (stop or eos) nor a full context (length)", count, maxTokens, g.FinishReason)
	case len(g.Tokens) > 0 && slices.Min(g.Tokens) < 0:
		return errors.New("a token id is negative")
	case g.DecodeSeconds < 0 || g.PrefillSeconds < 0 || (g.DecodeSeconds < quickest && count != 1 && (count > 0 || g.FinishReason != records.FullContext)):
		return errors.New(`"decode_s" must be a positive number of seconds, and "prefill_s" must not be negative`)
	}
	return checkCounts(g)
}

func checkCounts(g records.Generation) error {
	switch {
	case g.Replays != nil && (*g.Replays < 0 || *g.Replays > 1<<40):
		return errors.New(`"replays" is not a count`)
	case g.Passes < 0 || g.Passes > 1<<40:
		return errors.New(`"passes" is not a count`)
	case g.Captures != nil && (*g.Captures < 0 || *g.Captures > 1<<40):
		return errors.New(`"captures" is not a count`)
	}
	return nil
}

// checkWhole checks that sorted generations are all there, and could have happened in the time that they had.
func checkWhole(generations []records.Generation, request protocol.Request, lived time.Duration) error {
	if len(generations) == 0 {
		return fmt.Errorf("the engine reported no generation: it must append a line for each to the file named in %s", protocol.ResultsVariable)
	}
	prompts := len(request.Prompts)
	var claimed float64
	for i := range request.Repeat * prompts {
		if i >= len(generations) || generations[i].Repeat != i/prompts || generations[i].Prompt != i%prompts {
			return fmt.Errorf("repeat %d of prompt %d is missing: the engine reported %d of %d generations", i/prompts, i%prompts, len(generations), request.Repeat*prompts)
		}
		together := min(max(generations[i].Concurrency, 1), max(request.Concurrency, 1))
		claimed += (generations[i].PrefillSeconds + generations[i].DecodeSeconds) / float64(together)
	}
	if claimed > lived.Seconds() {
		return fmt.Errorf("the engine claims %.3g s of work, but its process lived %.3g s", claimed, lived.Seconds())
	}
	return nil
}
