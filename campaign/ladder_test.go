package campaign

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/internal/testkit"
)

func ladderCampaigns(t *testing.T, path string) (campaigns []map[string]any) {
	t.Helper()
	file, err := LoadLadder(path, Selection{})
	testkit.Must(t, err)
	for _, cell := range file.Cells {
		var c map[string]any
		testkit.Must(t, yaml.Unmarshal([]byte(cell.Campaign), &c))
		campaigns = append(campaigns, c)
	}
	return campaigns
}

func TestLadderLaysHostOverModelOverTopOverCampaign(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Write(t, filepath.Join(dir, "engine.toml"), "model = 'old'\ndevice = 'hip'\nwarmup = 2\nrepeat = 3\ntriples = 3\nmax_tokens = 3\n")
	const file = "\ufeffCampaign: engine.toml\r\n\r\nRepeat: 4\r\ntriples: 4\r\nmax-tokens: 4\r\n" +
		"Models: [{model: new, triples: 5, max_tokens: 5}]\r\nHOSTS: [{Name: box, Max_Tokens: 6}]\r\n"
	c := ladderCampaigns(t, testkit.Write(t, filepath.Join(dir, "nightly.yml"), file))[0]
	if got, want := strings.ToLower(fmt.Sprint(c)), "map[max_tokens:6 repeat:4 model:new name:nightly on box triples:5 warmup:2]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLadderExampleIsSound(t *testing.T) {
	t.Parallel()
	if campaigns := ladderCampaigns(t, testkit.Data(t, "..", "examples", "ladder.yaml")); len(campaigns) != 20 {
		t.Errorf("it has %d cells, and its comment says 20", len(campaigns))
	}
}

func TestLadderCampaignTextReadsBackTheSame(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "campaign.yaml")
	word := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"<<", "null", "~", "on", "1.10", "- a", "a: b", "#", " ", "a\r\n", "\u0085\ufeff"}))
	rapid.Check(t, func(r *rapid.T) {
		key, value := word.Draw(r, "key"), word.Draw(r, "value")
		items := []*config.Node{{Kind: config.Scalar, Text: value}, {Kind: config.Null, Text: "null"}, {Kind: config.List}}
		text, err := yaml.Marshal(yamlOf(&config.Node{Kind: config.Map, Keys: []string{key}, Items: []*config.Node{{Kind: config.List, Items: items}}}, false))
		testkit.Must(t, err)
		got, err := config.Read(testkit.Write(t, path, text))
		if err != nil || len(got.Keys) != 1 || got.Keys[0] != key || len(got.Items[0].Items) != len(items) {
			r.Fatalf("%s came back as %+v: %v", text, got, err)
		}
		for i, item := range got.Items[0].Items {
			if item.Kind != items[i].Kind || item.Text != items[i].Text {
				r.Fatalf("%+v came back as %+v", items[i], item)
			}
		}
	})
}
