package ladder

import (
	"context"
	"maps"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/internal/sys/home"
	"github.com/capbench/capbench/records"
)

// An Engine is one arm of a cell's campaign, from which its host can tell which files the arm is made of.
type Engine struct {
	arms.Process        // without a command for a built-in arm
	Model        string `json:"model,omitempty"`
	Revision     string `json:"revision,omitempty"`
}

// codeOf returns the programs, scripts and libraries of the engines on this host, and the commits of those that have a
// revision.
func codeOf(ctx context.Context, engines []Engine) (files footprint.Files, commits []string) {
	files = footprint.Files{}
	for _, e := range engines {
		process := e.AtHome()
		if e.Revision == "" {
			found := footprint.Of(process)
			files.Add(ctx, found.Program)
			maps.Copy(files, found.Code(ctx))
		} else if repo, _, err := revision.Find(ctx, process.Dir); err == nil {
			commit, _ := repo.Resolve(ctx, e.Revision) // the campaign says what is wrong
			commits = append(commits, commit)
		}
	}
	return files, commits
}

func addModels(ctx context.Context, files footprint.Files, engines []Engine) {
	for _, e := range engines {
		files.Add(ctx, footprint.Model(home.Expand(e.Model), e.AtHome().Dir))
	}
}

// stillHolds reports whether a result that came from the files then is one that the files now would give.
func stillHolds(ctx context.Context, then, now footprint.Files) bool {
	for path := range now {
		if then[path] == "" {
			return false
		}
	}
	return then.Changed(ctx) == ""
}

// filesUsed adds to what was known before a campaign what it downloaded or installed, and what its legs were seen to use.
func (a *agent) filesUsed(ctx context.Context, before footprint.Files, id string) footprint.Files {
	files, _ := codeOf(ctx, a.Engines)
	addModels(ctx, files, a.Engines)
	entries, _, _ := records.Load(a.shipper.dir, id) // there may be no campaign
	for _, entry := range entries {
		for _, leg := range entry.Legs {
			maps.Copy(files, leg.Files)
		}
	}
	maps.Copy(files, before)
	return files
}
