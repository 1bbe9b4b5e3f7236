package arms

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// scraped returns two generations of at most three tokens from what an engine printed to stdout.
func scraped(given records.Patterns, printed string) (generations []records.Generation, total *int, err error) {
	out, cmd := &output{generations: 2}, &exec.Cmd{}
	if out.patterns, err = compilePatterns(&given); err != nil {
		return nil, nil, err
	}
	out.attach(cmd, io.Discard)
	if _, err = io.WriteString(cmd.Stdout, printed); cmp.Or(err, out.finish()) != nil {
		return nil, nil, cmp.Or(err, out.finish())
	}
	if generations, err = out.scrape(3); err == nil {
		outcome := Outcome{Generations: generations}
		err = out.countReplays(&outcome)
		total = outcome.Replays
	}
	return generations, total, err
}

var everyPattern = records.Patterns{
	TokensPerSecond: `speed=(\S+)|(\S+) tok/s`, Tokens: `ids=(\[.*\])`, TokenCount: `n=(\S+)`, FinishReason: `why=(\S+)`, Replays: `replays=(\S+)`,
}

const twoGenerations = "loading\r50%\rspeed=4 ids=[7, 8, 9] n=3 why=length replays=2\r\n8 tok/s ids=[7 8] n=2 why=EOS replays=1"

func TestPatternsGiveEachGeneration(t *testing.T) {
	for want, c := range map[string]struct {
		patterns records.Patterns
		printed  string
	}{
		`[7 8 9] 0.5 s 2; [7 8] 0.125 s 1; `:                    {everyPattern, twoGenerations},
		`[] 0.75 s; [] 1.5 s; `:                                 {records.Patterns{TokensPerSecond: `(\d)`, IncludesPrefill: true}, "4\n2"},
		`[] 4 s "a\n\nb"; [] 2 s unread; 9 replays`:             {records.Patterns{Seconds: `# (\d) s`, Text: "stdout", Skip: "^#", Replays: `# (\d) r`}, "# 4 s\na\n\n# 2 s\r\nb\n# 9 r"},
		`[] 4 s "first"; [] 2 s "` + "\uFFFD" + `[ff]second"; `: {records.Patterns{Seconds: `(\d)`, Text: `: (.*)`}, "4: first\n2: \xffsecond"},
	} {
		generations, total, err := scraped(c.patterns, c.printed)
		testkit.Must(t, err)
		got := ""
		for _, g := range generations {
			got += fmt.Sprint(g.Tokens, " ", g.DecodeSeconds, " s")
			if g.Replays != nil {
				got += fmt.Sprint(" ", *g.Replays)
			}
			if g.Text != nil {
				got += fmt.Sprintf(" %q", *g.Text)
			}
			got += map[bool]string{true: " unread; ", false: "; "}[g.OutputOmitted]
		}
		if total != nil {
			got += fmt.Sprint(*total, " replays")
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPatternsKeepOnlySoMuch(t *testing.T) {
	_, _, err := scraped(records.Patterns{Seconds: `(\d)`, Text: "stdout"}, strings.Repeat(strings.Repeat("x", 1<<10)+"\n", maxKeptBytes>>10))
	testkit.WantText(t, fmt.Sprint(err), "patterns.skip")
}

func TestAPromptIsNeverExpandedAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prompt := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"{", "}", "model", "prompt", "$", "$1", "\\"})).Draw(t, "prompt"), "")
		got := expand(`{prompt} ${model} {{model}} {"json": {model}}`, map[string]string{"prompt": prompt, "model": "m"})
		if got != prompt+` ${model} {model} {"json": m}` {
			t.Fatalf("got %s", got)
		}
	})
}

func FuzzScrape(f *testing.F) {
	f.Add(twoGenerations)
	f.Fuzz(func(t *testing.T, printed string) {
		got, _, err := scraped(everyPattern, printed)
		if _, unrecordable := json.Marshal(got); unrecordable != nil || err == nil && len(got) != 2 {
			t.Errorf("accepted %+v: %v", got, unrecordable)
		}
	})
}
