package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/bench/ladder"
	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/records"
)

type ladderFlags struct {
	only          campaign.Selection
	again, status bool
	ladderOutput
}

func (a *app) ladderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ladder LADDER.yaml",
		Short: "Run a campaign for each model on each host and device, and show the grid",
		Long: "Run a campaign for each model on each host and device: here, over ssh or as Slurm jobs. The results merge\n" +
			"into one record, and running it again skips the cells that are finished. The smallest file is:\n\n" +
			"  models: [seeded:tiny, seeded:small]\n  hosts: [local, me@box]",
		Example: "  capbench ladder release.yaml --out grid.md --out grid.html\n" +
			"  capbench ladder release.yaml --only 'Qwen/*' --host box/cuda:1\n" +
			"  capbench ladder release.yaml --status",
	}
	var f ladderFlags
	flags := command.Flags()
	flags.StringArrayVar(&f.only.Models, "only", nil, "run only this `MODEL`, where * stands for any text; may be repeated")
	flags.StringArrayVar(&f.only.Hosts, "host", nil, "run only on this `HOST`, HOST/DEVICE or kind of device; may be repeated")
	flags.BoolVar(&f.again, "again", false, "run finished cells too")
	flags.BoolVar(&f.status, "status", false, "check the file and show the grid as it stands, reaching no host")
	flags.StringVar(&f.format, "format", "", "print the grid in this `FORMAT`: text, md, html or json")
	flags.StringArrayVar(&f.paths, "out", nil, "also write the grid to `PATH`, in the format of its extension; may be repeated")
	isAgent := flags.Bool(agentFlag, false, "")
	flags.Lookup(agentFlag).Hidden = true
	s := newSettings(command, "prompts", "prompts_file", "prompts_count", "prompt_tokens", "chat", "seed", "sweep",
		"max_tokens", "repeat", "warmup", "triples", "timeout", "record", "json")

	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 && !*isAgent {
			return errors.New("give one ladder file, such as capbench ladder release.yaml")
		}
		return nil
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		self, err := os.Executable()
		if err != nil {
			return fmt.Errorf("finding capbench's own program: %w", err)
		}
		if *isAgent {
			return a.serveCell(command.Context(), self)
		}
		return a.runLadder(command.Context(), self, args[0], s, f)
	}
	return command
}

func (a *app) runLadder(ctx context.Context, self, path string, s *settings, f ladderFlags) error {
	if f.again && f.status {
		return problem.BadInput("--status runs nothing, so --again has nothing to do: give one of them")
	}
	file, err := campaign.LoadLadder(path, f.only, s.given()...)
	if err != nil {
		return err
	}
	if err := f.check(s.isOn("json"), path); err != nil {
		return err
	}

	grid, dir := &records.Ladder{Name: file.Name}, cmp.Or(s.text("record"), file.Record, recorded.DefaultDir)
	var record *records.Writer
	if f.status {
		grid.Cells, err = ladder.Recall(file.Cells, dir)
	} else {
		if record, err = recorded.Create(dir); err != nil {
			return err
		}
		progress := &ladderProgress{progress: newProgress(a), total: len(file.Cells)}
		grid.Cells, err = ladder.Run(ctx, file.Cells, record, ladder.Options{
			Self: self, Builds: file.Builds, AgentArgs: []string{"ladder", "--" + agentFlag}, Again: f.again,
			Said: progress.said, Stepped: progress.stepped, Ended: progress.ended,
			Command: func(cell ladder.Cell) []string { return s.repeatCommand(path, cell) },
		})
		progress.clear()
	}
	if err != nil {
		return recorded.Explain(dir, err)
	}
	grid.Time, grid.Git = time.Now().UTC(), revision.State(context.WithoutCancel(ctx), "")
	whole := grid
	if len(f.only.Models)+len(f.only.Hosts) > 0 {
		if whole, err = wholeGrid(grid, path, s, dir); err != nil {
			return recorded.Explain(dir, err)
		}
	}
	if record != nil {
		err = record.SaveLadder(whole)
	}
	return cmp.Or(f.write(a, grid, dir), err, ladderError(ctx, grid))
}

func ladderError(ctx context.Context, grid *records.Ladder) error {
	unfinished := grid.Count(records.CellIncomplete)
	switch {
	case unfinished > 0 && (ctx.Err() != nil || grid.Status() == records.Incomplete):
		return fmt.Errorf("%d of %d cells are incomplete: run the ladder again to finish them", unfinished, len(grid.Cells))
	case grid.Status() == records.Failed:
		return errGateFailed
	}
	return nil
}

// repeatCommand returns the command that runs one cell of a ladder again, with the settings of this run.
func (s *settings) repeatCommand(path string, cell ladder.Cell) []string {
	place := records.Cell{Host: cell.Host.Name, Device: cell.Device}.Place()
	command := []string{"capbench", "ladder", "--only=" + cell.Row, "--host=" + place, "--again"}
	for _, setting := range s.given() {
		command = append(command, "--"+flagName(setting.Key)+"="+setting.Value)
	}
	if path[0] == '-' {
		path = "./" + path
	}
	return slices.Insert(command, 2, path)
}

// wholeGrid fills in the cells that a grid leaves out, as the record in dir has them. It returns all in the file's order.
func wholeGrid(grid *records.Ladder, path string, s *settings, dir string) (*records.Ladder, error) {
	file, err := campaign.LoadLadder(path, campaign.Selection{}, s.given()...)
	if err != nil { // only the cells that were picked have to be sound
		grid.LeftOut = []records.Cell{{Model: "the other cells", Status: records.CellIncomplete, Detail: err.Error()}}
		return grid.Whole(), nil //nolint:nilerr // the grid says what is wrong
	}
	whole := *grid
	if whole.Cells, err = ladder.Recall(file.Cells, dir); err != nil {
		return nil, err
	}
	picked := map[[2]string]records.Cell{}
	for _, cell := range grid.Cells {
		picked[[2]string{cell.Model, cell.Place()}] = cell
	}
	for i, cell := range whole.Cells {
		if result, found := picked[[2]string{cell.Model, cell.Place()}]; found {
			whole.Cells[i] = result
		} else {
			grid.LeftOut = append(grid.LeftOut, cell)
		}
	}
	return &whole, nil
}
