package campaign

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/capbench/capbench/bench/ladder"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/home"
)

const (
	maxLadderSide  = 256 // models, or hosts
	maxLadderCells = 4096
)

// A Ladder is a ladder file made into the cells that [ladder.Run] takes.
type Ladder struct {
	Name   string
	Record string // the record's folder, if the file names one
	Builds ladder.Builds
	Cells  []ladder.Cell
}

// A Selection keeps part of a ladder's grid. In its patterns, * stands for any text. No patterns keep all.
type Selection struct {
	Models []string
	Hosts  []string // each a host, HOST/DEVICE or a kind of device
}

// LoadLadder reads a ladder file, and checks the campaign of each selected cell as far as that needs no host.
func LoadLadder(path string, only Selection, settings ...Setting) (*Ladder, error) {
	file, err := readLadder(path)
	if err != nil {
		return nil, err
	}
	if err := file.pick(only.Models, only.Hosts); err != nil {
		return nil, err
	}
	cells, err := file.cells(settings)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Ladder{Name: file.name, Record: file.record, Builds: file.builds, Cells: cells}, nil
}

// A ladderFile is a ladder file that is sound in each of its parts. At its top, in a model and in a host, any key
// that is not the ladder's own is a campaign's.
type ladderFile struct {
	name, record string
	builds       ladder.Builds
	watch        []string
	shared       *config.Node
	rows         []ladderRow
	columns      []ladderColumn
}

// misplacedKeys are the keys of a campaign file that a ladder has another way to say.
var misplacedKeys = map[string]string{
	"model":   "list the models under models",
	"device":  "give each host its devices, such as \"devices: [cuda:0]\"",
	"cases":   "list them under models, each with the keys that it changes",
	"record":  "the whole ladder has one record, so name it at the top of the ladder's file",
	"against": "a cell has no single earlier campaign, so use capbench report --against on the record",
}

func readLadder(path string) (*ladderFile, error) {
	root, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	var top struct {
		Name     string   `json:"name"`
		Record   string   `json:"record"`
		Campaign string   `json:"campaign"`
		Builds   []string `json:"builds"`
		Watch    []string `json:"watch"`
	}
	f := &ladderFile{builds: ladder.Builds{}}
	if f.shared, err = decodeOwn(root, &top, "models", "hosts"); err != nil {
		return nil, err
	}
	f.name, f.record, f.watch = cmp.Or(top.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))), home.Expand(top.Record), top.Watch
	if top.Campaign != "" {
		base, err := readBaseCampaign(beside(path, top.Campaign))
		if err != nil {
			return nil, err
		}
		f.shared = overlay(base, f.shared)
	}
	for _, build := range top.Builds {
		if err := f.builds.Add(beside(path, build)); err != nil {
			return nil, root.Get("builds").Errorf("builds: %v", err)
		}
	}
	if err := eachItem(root, "hosts", "[local, me@box]", f.addHost); err != nil {
		return nil, err
	}
	if err := eachItem(root, "models", "[seeded:small, Qwen/Qwen3-0.6B]", f.addRow); err != nil {
		return nil, err
	}
	if cells := len(f.rows) * len(f.columns); cells > maxLadderCells {
		return nil, problem.BadInput("%s has %d cells, over the limit of %d: split it up", path, cells, maxLadderCells)
	}
	return f, nil
}

func beside(file, path string) string {
	path = home.Expand(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// readBaseCampaign drops the keys that the ladder replaces, so that the file can still be run by itself.
func readBaseCampaign(path string) (*config.Node, error) {
	base, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"name", "model", "device", "cases", "record"} {
		base = base.With(key, nil)
	}
	return decodeOwn(base, &struct{}{})
}

// decodeOwn decodes the keys that are own's fields, and returns the rest, less those in also, once it has checked
// that they are a campaign's.
func decodeOwn(n *config.Node, own any, also ...string) (rest *config.Node, err error) {
	ours, rest := &config.Node{Kind: config.Map, Origin: n.Origin}, n
	keys := slices.Clone(also)
	for _, field := range reflect.VisibleFields(reflect.TypeOf(own).Elem()) {
		if key := field.Tag.Get("json"); key != "" {
			keys, ours = append(keys, key), ours.With(key, n.Get(key))
		}
	}
	for _, key := range keys {
		rest = rest.With(key, nil)
		if rest.Get(key) != nil {
			return nil, rest.Get(key).Errorf("%s is given twice: keep one", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(misplacedKeys)) {
		if value := rest.Get(key); value != nil {
			return nil, value.Errorf("%s does not belong here in a ladder: %s", key, misplacedKeys[key])
		}
	}
	if err := (config.Decoder{Join: joins, Expand: decoder.Expand}).Decode(ours, own); err != nil {
		return nil, err
	}
	return rest, checkKeys(rest, keys...)
}

func eachItem(root *config.Node, key, example string, add func(*config.Node) error) error {
	list := config.ListOf(cmp.Or(root.Get(key), &config.Node{Origin: root.Origin}))
	if list.Kind != config.List || len(list.Items) == 0 || len(list.Items) > maxLadderSide {
		return list.Errorf("%s must be a list of from 1 to %d, such as %s", key, maxLadderSide, example)
	}
	for i, item := range list.Items {
		if item.Kind != config.Map && (item.Kind != config.Scalar || strings.TrimSpace(item.Text) == "") {
			return item.Errorf("%s[%d] must be a name or a map of keys", key, i)
		}
		if err := add(item); err != nil {
			return err
		}
	}
	return nil
}
