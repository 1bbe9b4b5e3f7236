package home

import (
	"os/user"
	"testing"
)

func TestOnlyAPathsFirstPartIsExpanded(t *testing.T) {
	root, err := user.Lookup("root")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", "/home/me")
	t.Setenv("SCRATCH", "/scratch")
	for path, want := range map[string]string{
		"~": "/home/me", "~/a/~": "/home/me/a/~", "$HOME/a": "/home/me/a", "${SCRATCH}/$HOME": "/scratch/$HOME", "~root/a": root.HomeDir + "/a",
		"": "", "a/~/b": "a/~/b", "~backup.yaml": "~backup.yaml", "$NOT_SET/a": "$NOT_SET/a", "$/a": "$/a",
	} {
		if got := Expand(path); got != want {
			t.Errorf("%q gave %q, want %q", path, got, want)
		}
	}
}
