package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// progress draws a bar on a terminal, and writes a line for each step anywhere else. It draws only when told of
// something, so that nothing of ours wakes up while a leg is being timed.
type progress struct {
	*app
	terminal int // stderr's descriptor, or -1 if it is not a terminal
	drawn    bool
	began    time.Time
	lastFile string
	lastShow time.Time
}

func newProgress(a *app) *progress {
	p := &progress{app: a, terminal: -1}
	if file, isFile := a.stderr.(*os.File); isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal = int(file.Fd())
	}
	return p
}

// begin names what is about to run, which matters most when the device was chosen for the user.
func (p *progress) begin(c *records.Campaign, resumed string) {
	p.began = time.Now()
	what := "Running " + cmp.Or(c.Model.Name, c.Name, "the campaign")
	if resumed != "" {
		what = "Resuming " + resumed
	}
	if c.Device.Model != "" {
		what += fmt.Sprintf(" on %s (%s)", c.Device.Name, c.Device.Model)
	}
	p.Note(reports.Printable(what))
}

func (p *progress) Note(text string) {
	p.clear()
	p.note(text)
}

func (p *progress) Download(file string, done, total int64) {
	every := 100 * time.Millisecond
	if p.terminal < 0 {
		every = 10 * time.Second
	}
	if file != p.lastFile || time.Since(p.lastShow) >= every {
		p.lastFile, p.lastShow = file, time.Now()
		p.show(float64(done)/float64(max(total, done)), fmt.Sprintf("%d/%d MB", done/1e6, total/1e6), "downloading "+file)
	}
}

func (p *progress) Leg(done, total int, next string) {
	if next == "" {
		p.clear()
		return
	}
	count := fmt.Sprintf("leg %d/%d", done+1, total)
	if done > 0 && p.terminal >= 0 {
		count += fmt.Sprintf(", %v left", (time.Since(p.began) * time.Duration(total-done) / time.Duration(done)).Round(time.Second))
	}
	p.show(float64(done)/float64(total), count, next)
}

func (p *progress) show(share float64, count, doing string) {
	if p.parent != nil {
		p.parent.Step(count + "  " + reports.Printable(doing))
		return
	}
	const cells = 24
	filled := min(max(int(share*cells), 0), cells)
	line := fmt.Sprintf("[%s%s] %s  %s", strings.Repeat("#", filled), strings.Repeat("-", cells-filled), count, reports.Printable(doing))
	if p.terminal < 0 {
		fmt.Fprintln(p.stderr, line)
		return
	}
	if width, _, err := term.GetSize(p.terminal); err == nil && width > 1 {
		line = runewidth.Truncate(line, width-1, "…") // a line that wraps cannot be drawn over
	}
	p.drawn = true
	fmt.Fprint(p.stderr, "\r"+line+eraseRest)
}

const eraseRest = "\x1b[K"

func (p *progress) clear() {
	if p.drawn {
		p.drawn = false
		fmt.Fprint(p.stderr, "\r"+eraseRest)
	}
}
