package ladder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/capbench/capbench/internal/sys/scratch"
	"github.com/capbench/capbench/records"
)

// stopPatience is how long an agent has to stop its campaign and say what came of it.
const stopPatience = campaignPatience + 10*time.Second

const cancelled = "cancelled"

// runCell returns a cell's result, which is the earlier one if that still holds.
func (r *runner) runCell(ctx context.Context, cell *Cell, earlier *attempt, way route) records.Cell {
	c := &conversation{runner: r, cell: cell, earlier: earlier, finished: earlier.finishes(cell) && !r.Again}
	err := ctx.Err()
	if err == nil {
		err = c.run(ctx, way)
	}
	if ctx.Err() != nil && err != nil {
		err = errors.New(cancelled)
	} else if err != nil {
		err = errors.New(cell.Host.hideSecrets(err.Error()))
	}
	switch {
	case c.outcome != nil:
		return judge(cell, c.outcome)
	case c.finished:
		result := judge(cell, earlier)
		result.Earlier = true
		if err != nil && ctx.Err() == nil {
			result.Detail = strings.TrimSpace(result.Detail + "\nfinished earlier, but its inputs could not be checked for changes: " + err.Error())
		}
		return result
	}
	return judge(cell, &attempt{Message: err.Error(), entry: cmp.Or(earlier, &attempt{}).unfinishedEntry()})
}

func (a *attempt) unfinishedEntry() *records.Entry {
	if a.hasVerdict() {
		return nil
	}
	return a.entry
}

// A conversation is all that passes between the ladder and one agent.
type conversation struct {
	*runner
	cell     *Cell
	earlier  *attempt
	finished bool // earlier stands, unless the agent finds that an input has changed

	began   bool     // a part of a campaign has arrived
	outcome *attempt // nil if nothing came of the conversation
}

func (c *conversation) order(p programs) order {
	h := c.cell.Host
	o := order{
		Protocol: protocol, Key: hashOf(owner(c.record.Dir()), c.cell.key()), Campaign: c.cell.Campaign, Inputs: c.cell.Inputs, Engines: c.cell.Engines,
		Again: c.Again, Record: c.record.Dir(), Scratch: h.scratch(), Slurm: h.Slurm, JobProgram: p.job,
	}
	o.Origin.Ladder = h.described()
	if c.Command != nil {
		o.Origin.Command = c.Command(*c.cell)
	}
	if c.finished {
		o.Finished, o.FinishedFiles = c.earlier.Stamp, c.earlier.Files
	}
	if c.earlier != nil && c.earlier.entry != nil && c.earlier.entry.Superseded != nil {
		o.Again = true // a withdrawn campaign is not worth finishing
	}
	if h.Slurm != nil {
		o.JobSetup = h.Setup
	}
	return o
}

func (c *conversation) script(p programs) string {
	h := c.cell.Host
	script := answer("{}") + "\n" + h.preamble() // an empty event says that the login is over
	if h.Slurm == nil {
		script += setupScript(h.Setup)
	}
	return script + "exec " + quotePath(p.agent) + " " + quoteAll(c.AgentArgs)
}

func (c *conversation) run(ctx context.Context, way route) error {
	p, err := way.install()
	if err != nil {
		return err
	}
	inbox, err := scratch.New("ladder")
	if err != nil {
		return err
	}
	defer inbox.Remove()

	way.logins <- struct{}{}
	loggedIn := make(chan struct{})
	endLogin := sync.OnceFunc(func() { close(loggedIn); <-way.logins })
	defer endLogin()
	if err := ctx.Err(); err != nil {
		return err
	}
	agent, err := startShell(c.cell.Host, c.script(p))
	if err != nil {
		return err
	}
	heard := make(chan struct{})
	go direct(ctx, agent, c.order(p), loggedIn, heard)
	last, err := c.listen(agent, inbox.Path, endLogin)
	close(heard)

	switch {
	case last.Unchanged && c.finished:
	case last.End != nil:
		if last.End.Message == cancelled && ctx.Err() == nil {
			last.End.Message = "capbench on the host was told to stop, as happens when a host shuts down"
		}
		if c.keep(inbox.Path, last.End, false) {
			agent.send(forgetLine)
		}
	default:
		_ = agent.stdout.Close()
		err = cmp.Or(err, agent.wait(), errors.New("capbench on the host ended without a result"))
		if c.began {
			c.keep(inbox.Path, &attempt{Message: err.Error()}, true)
		}
		return err
	}
	_ = agent.wait() // it has said all that matters
	return nil
}

// direct gives an agent its order, and stops it if ctx ends before the agent has been heard out.
func direct(ctx context.Context, agent *shell, o order, loggedIn, heard <-chan struct{}) {
	ordered := make(chan struct{})
	go func() {
		text, _ := json.Marshal(o) // it is plain data
		agent.send(string(text))
		close(ordered)
	}()
	select {
	case <-heard:
		return
	case <-ctx.Done():
	}
	go func() { <-ordered; agent.send(stopLine) }()
	patience := stopPatience
	select {
	case <-loggedIn:
	default:
		if agent.host.SSH != "" {
			patience = 0 // nothing has begun, and the host may never answer
		}
	}
	select {
	case <-heard:
	case <-time.After(patience):
		agent.kill()
	}
}

// listen takes in the agent's events, and returns the last.
func (c *conversation) listen(agent *shell, inbox string, endLogin func()) (last event, err error) {
	readMarked(agent.stdout, func(text []byte) bool {
		endLogin()
		last = event{}
		if err = json.Unmarshal(text, &last); err != nil {
			last, err = event{}, fmt.Errorf("the host's answer is garbled (%w): check that its login prints nothing in the background", err)
			return false
		}
		if last.Said != "" {
			c.tell(c.cell, last)
		}
		if last.File != "" {
			c.began, err = true, receive(inbox, last)
		}
		if err != nil {
			last = event{}
		}
		return err == nil && last.End == nil && !last.Unchanged
	})
	return last, err
}

// keep merges what arrived into the record, even from a host that was lost, and reports whether the host's own copy
// is of no further use.
func (c *conversation) keep(inbox string, a *attempt, lost bool) (done bool) {
	a.Message, a.LastWords = c.cell.Host.hideSecrets(a.Message), c.cell.Host.hideSecrets(a.LastWords)
	c.outcome = a
	entries, _, _ := records.List(inbox) // there may be nothing, and Merge reports any other trouble
	for _, entry := range entries {
		if entry.ID == a.ID || lost {
			a.ID, a.entry = entry.ID, entry
		}
	}
	if lost && a.hasVerdict() {
		a.ID, a.entry = "", nil // nothing says that it is this attempt's, and the next run asks the host
	}
	var merged records.Merged
	var err error
	if len(entries) > 0 {
		merged, err = c.record.Merge(inbox)
	}
	switch {
	case err != nil:
		*a = attempt{Message: fmt.Sprintf("its campaign could not be added to the record (%v): the host keeps it for the next run", err)}
	case len(merged.Conflicts) > 0:
		*a = attempt{Message: "the record has other lines for campaign " + merged.Conflicts[0] + " than the host: run the ladder again"}
	}
	if saveErr := remember(c.record.Dir(), c.cell, a); saveErr != nil {
		c.tell(c.cell, event{Said: "cannot note the result, so the next run will ask the host for it: " + saveErr.Error()})
		return false
	}
	return err == nil && (a.entry == nil || a.finishes(c.cell) || c.cell.Host.Slurm != nil) // a job is never resumed
}
