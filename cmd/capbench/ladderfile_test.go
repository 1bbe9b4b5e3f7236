package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

func TestLadderRefusesBadInputBeforeAnyHost(t *testing.T) {
	t.Parallel()
	const models, hosts = "models: [seeded:tiny]\n", "hosts: [local]\n"
	many := func(format string, count int) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "[" + strings.Join(items, ", ") + "]\n"
	}
	for _, c := range []struct{ file, flags, words string }{
		{models, "", "hosts must be a list"},
		{hosts + "models: []", "", "ladder.yaml:2: models must be a list"},
		{models + "hots: [local]", "", "did you mean hosts?"},
		{hosts + "model: a", "", "list the models under models"},
		{hosts + models + "Models: [b]", "", "models is given twice"},
		{hosts + "models: [a, A]", "", "listed twice"},
		{hosts + "models: [[a]]", "", "models[0] must be a name or a map"},
		{hosts + "models: [{max_tokens: 3}]", "", "neither model nor name"},
		{hosts + "models: [{model: a, max_token: 3}]", "", "did you mean max_tokens?"},
		{hosts + "models: [a, {model: b, max_tokens: 1}]", "", "b on local: "},
		{hosts + "models: [{model: a, unsupported: true}]", "", "words of the refusal"},
		{hosts + "models: [{model: a, unsupported: [local]}]", "", "words of the refusal"},
		{hosts + "models: [{model: a, unsupported: {lcoal: experts}}]", "", "did you mean local?"},
		{hosts + models + "arms: [{name: default, device: cpu}]", "", "never leaves"},
		{hosts + models + "against: last", "", "report --against"},
		{hosts + models + "min_speedup: 5%", "", "give a ratio"},
		{hosts + models + "builds: [absent]", "", "there is no"},
		{hosts + models + "builds: [ladder.yaml]", "", "not a build of capbench"},
		{hosts + models + "campaign: absent.yaml", "", "cannot read"},
		{models + "hosts: [local, {name: LOCAL}]", "", "another host has that name"},
		{models + "hosts: [{device: cpu}]", "", "give each host its devices"},
		{models + "hosts: [{devices: [gpu]}]", "", "unknown device"},
		{models + "hosts: [{devices: [cuda, 'CUDA:0']}]", "", "cuda:0 twice"},
		{models + "hosts: [{name: box, ssh: }]", "", "ssh is empty"},
		{models + "hosts: [{ssh: -p 22 box}]", "", "put flags in ssh_options"},
		{models + "hosts: [{ssh_options: [-v]}]", "", "no ssh"},
		{models + "hosts: [{env: {A B: 1}}]", "", "letters, digits and underscores"},
		{models + "hosts: [{at_once: 0}]", "", "from 1 to 64"},
		{models + "hosts: [{slurm: {partiton: a}}]", "", "did you mean partition?"},
		{models + "hosts: [{slurm: {options: [--array=1-4]}}]", "", "--array"},
		{models + "hosts: [{slurm: {platform: arm64}}]", "", "linux/arm64"},
		{hosts + "models: " + many("m%d", 257), "", "from 1 to 256"},
		{"hosts: " + many("{name: h%d}", 65) + "models: " + many("m%d", 64), "", "4160 cells"},
		{hosts + models, "--only seeded:tinny", "did you mean seeded:tiny?"},
		{hosts + models, "--host box", "--host \"box\" fits nothing"},
		{hosts + models, "--format pdf", "text, md, html or json"},
		{hosts + models, "--out grid.pdf", "no known extension"},
		{hosts + models, "--format md --out FILE", "the ladder's own file"},
		{hosts + models, "--out FILE/grid.md", "cannot be written"},
		{hosts + models, "--triples many", "--triples"},
	} {
		dir := t.TempDir()
		file, record := testkit.Write(t, filepath.Join(dir, "ladder.yaml"), c.file), filepath.Join(dir, "record")
		// With --status, a mistake that is missed still reaches no host.
		o := capbench(t, append([]string{"ladder", file, "--status", "--record", record}, strings.Fields(strings.ReplaceAll(c.flags, "FILE", file))...)...)
		if left, _ := os.ReadDir(dir); o.code != 2 || !strings.Contains(o.stderr, c.words) || len(left) != 1 {
			t.Errorf("%.80q %s: exit code %d and %d files, want 2 with %q in:\n%s", c.file, c.flags, o.code, len(left), c.words, o.stderr)
		}
	}
}

// FuzzLadderFile wants any file to be either a ladder or bad input.
func FuzzLadderFile(f *testing.F) {
	f.Add("models: [a, {model: b, unsupported: {'*/cuda': x}}]\nhosts: [local, {slurm: , devices: [cuda]}]")
	f.Add("models: [{name: a, unsupported: }]\nhosts: [{ssh: [], env: {}}]")
	path := filepath.Join(f.TempDir(), "ladder.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if o := capbench(t, "ladder", testkit.Write(t, path, text), "--status", "--record", path+".record"); o.code != 2 && !strings.Contains(o.stdout, "INCOMPLETE") {
			t.Errorf("exit code %d: %s", o.code, o.stderr)
		}
	})
}
