package bench

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/devices"
)

// visibilityVariables has, for each kind of card, the variables that list those that a process sees. The first that is
// set counts.
var visibilityVariables = map[string][]string{
	"cuda":        {"CUDA_VISIBLE_DEVICES"},
	"hip":         {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"},
	"tenstorrent": {"TT_VISIBLE_DEVICES"},
}

// A visibility is which cards of a kind a process is shown.
type visibility struct {
	kind      string
	variables []string // the kind's first, and any other that is set
	list      []string // the host's names for the cards, or nil if all are shown
	isArmsOwn bool     // the arm makes the choice, and not whoever started capbench
}

func visibilityOf(kind string, process arms.Process) visibility {
	v := visibility{kind: kind}
	variables := process.Variables()
	for _, name := range visibilityVariables[kind] {
		list, set := lookUp(variables, name)
		if set || v.variables == nil {
			v.variables = append(v.variables, name)
		}
		if set && v.list == nil {
			v.list = strings.Fields(strings.ReplaceAll(list, ",", " "))
		}
		_, given := process.Env[name]
		_, inherited := os.LookupEnv(name)
		v.isArmsOwn = v.isArmsOwn || given || inherited && !set
	}
	if _, given := process.Env["ROCR_VISIBLE_DEVICES"]; given && kind == "hip" { // it chooses a layer below HIP
		v.isArmsOwn = true
	}
	if kind == "tenstorrent" { // its runtime numbers the cards in the host's order, not the list's
		slices.SortFunc(v.list, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	}
	return v
}

func lookUp(variables []string, name string) (value string, set bool) {
	for _, variable := range variables {
		if value, set = strings.CutPrefix(variable, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// has reports whether the process is shown all the cards.
func (v visibility) has(names devices.Names) bool {
	return v.list == nil || !slices.ContainsFunc(names, func(name devices.Name) bool { return name.Index >= len(v.list) })
}

// entries returns the host's names for cards that it has.
func (v visibility) entries(names devices.Names) (cards []string) {
	for _, name := range names {
		card := strconv.Itoa(name.Index)
		if v.list != nil {
			card = v.list[name.Index]
		}
		cards = append(cards, card)
	}
	return cards
}

// restrict shows the engine these cards alone, and returns the names that they then have for it.
func (v visibility) restrict(launch *Launch, cards []string) (names devices.Names) {
	launch.Env = maps.Clone(launch.Env) // the twins of a self-check share theirs
	for _, variable := range v.variables {
		launch.Env[variable] = strings.Join(cards, ",")
		launch.Unset = slices.DeleteFunc(slices.Clone(launch.Unset), func(name string) bool { return name == variable })
	}
	for index := range cards {
		names = append(names, devices.Name{Kind: v.kind, Index: index})
	}
	return names
}
