package reports_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

// TestBrowserFollowsASitesLinks has testdata/reader.html read one site, in the light from a server's sub-path and in
// the dark from files.
func TestBrowserFollowsASitesLinks(t *testing.T) {
	t.Parallel()
	out := sampleSite(t, 10)
	reader := testkit.Write(t, filepath.Join(out, "reader.html"), testkit.Read(t, "testdata/reader.html"))
	server := httptest.NewServer(http.StripPrefix("/some/path", http.FileServer(http.Dir(out))))
	defer server.Close()
	slow := campaign(6, "", 1, 1, 1)
	for _, look := range []struct{ scheme, ground, address string }{
		{"1", "246, 248, 250", server.URL + "/some/path/reader.html"},
		{"0", "13, 17, 23", (&url.URL{Scheme: "file", Path: reader}).String()},
	} {
		root, console := browse(t, look.address, "--blink-settings=preferredColorScheme="+look.scheme, "--window-size=1300,1000", "--allow-file-access-from-files")
		var want strings.Builder
		for _, width := range []int{1200, 390} {
			for _, line := range []string{
				"ground rgb(" + look.ground + ")", "tooltip commit 0006abc", "campaign " + slow.ID, "log " + slow.Legs[2].Log,
				"hosts in view 3", "first card captured parts from default at step 9: divergent", "back to Its sweep",
			} {
				fmt.Fprintf(&want, "%d: %s\n", width, line)
			}
		}
		if got := textOf(elements(root, "pre")[0]); got != want.String() || console != nil {
			t.Errorf("from %s, the reader found:\n%s\nwant:\n%s\nThe console has: %q", look.address, got, &want, console)
		}
	}
}
