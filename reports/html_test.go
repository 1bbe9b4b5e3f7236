package reports_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

func parsePage(t *testing.T, page string) *html.Node {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	testkit.Must(t, err)
	return root
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// elements returns those under root that have a tag or a class.
func elements(root *html.Node, name string) (found []*html.Node) {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && (n.Data == name || attribute(n, "class") == name) {
			found = append(found, n)
		}
	}
	return found
}

func textOf(root *html.Node) string {
	var text strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

type series struct {
	Type, Symbol string
	Data         []struct {
		Name  string
		Value any
	}
}

func seriesOf(t *testing.T, chart *html.Node) []series {
	t.Helper()
	var option struct{ Series []series }
	testkit.Must(t, json.Unmarshal([]byte(attribute(chart, "data-option")), &option))
	return option.Series
}

func TestHistoryJoinsOnlyCleanCurrentCampaignsOfOneKind(t *testing.T) {
	otherDevice, otherWork, selfCheck := campaign(7, "seeded:small", 1, 2, 3), campaign(8, "seeded:small", 1, 2, 3), campaign(9, "seeded:small", 1, 2, 3)
	otherDevice.Campaign.Device.Model, otherWork.Campaign.Workloads[0].MaxTokens, selfCheck.Campaign.SelfCheck = "Other GPU", 8, true
	later := campaign(10, "seeded:small", 510, 420, 1050)
	record := append(everyKind(), otherDevice, otherWork, selfCheck, later, campaign(11, "seeded:large", 1, 2, 3))
	record[3].Campaign.Arms = later.Campaign.Arms
	var page bytes.Buffer
	testkit.Must(t, reports.HTML(&page, []*records.Entry{later}, record))
	figures := slices.DeleteFunc(elements(parsePage(t, page.String()), "section"), func(n *html.Node) bool {
		return !strings.HasPrefix(attribute(n, "id"), "series-")
	})
	if len(figures) != 4 {
		t.Fatalf("%d histories, want one each for two models, the other device and the other work", len(figures))
	}
	var lines, marks []string
	for _, s := range seriesOf(t, elements(figures[0], "chart")[0]) {
		if s.Type == "line" {
			lines = append(lines, fmt.Sprint(s.Data))
		} else {
			marks = append(marks, strings.Split(s.Data[0].Name, "\n")[1]+" "+s.Symbol)
		}
	}
	if want := []string{"[{ [3 500]} { [4 510]}]", "[{ [3 400]} { [4 420]}]", "[{ [3 1000]} { [4 1050]}]"}; !slices.Equal(lines, want) {
		t.Errorf("the lines go through %q, want %q", lines, want)
	}
	if len(marks) != 5 || !strings.HasPrefix(marks[3], "failed") || !strings.HasPrefix(marks[4], "SUPERSEDED") || len(slices.Compact(marks)) != 5 {
		t.Errorf("the points are %q, want three arms, the failed and the superseded, each with a shape of its own", marks)
	}
}

func load(t *testing.T, page string, flags ...string) (root *html.Node, console []string) {
	t.Helper()
	return browse(t, "file://"+testkit.Write(t, filepath.Join(t.TempDir(), "page.html"), page), flags...)
}

// browse returns a page as a browser with no network has drawn it, and what it wrote to its console.
func browse(t *testing.T, address string, flags ...string) (root *html.Node, console []string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	browser, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "there is no chromium on PATH")
	}
	dir := t.TempDir()
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+filepath.Join(dir, "profile"),
		"--enable-logging=stderr", "--virtual-time-budget=20000", "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it will not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, browser, append(flags, address)...)
	var log bytes.Buffer
	command.Stderr, command.WaitDelay = &log, 10*time.Second
	drawn, err := command.Output()
	if err != nil {
		t.Fatalf("%v:\n%s", err, &log)
	}
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, ":CONSOLE") {
			console = append(console, line)
		}
	}
	return parsePage(t, string(drawn)), console
}

func TestBrowserDrawsEveryChartOffline(t *testing.T) {
	t.Parallel()
	page := export(t, "html", append(everyKind(), awkwardCampaign())...)
	const firstArmInTheDark = "#3d9be0"
	root, console := load(t, page, "--blink-settings=preferredColorScheme=0", "--window-size=500,900")
	if console != nil {
		t.Errorf("the console has:\n%s", strings.Join(console, ""))
	}
	// Five campaigns were timed, and have three charts each. In two the tokens part, and one history has several points.
	charts := elements(root, "chart")
	if len(charts) != 5*3+2+2 {
		t.Errorf("%d charts, want 19", len(charts))
	}
	var fills []string
	for _, chart := range charts {
		want, drawn := 0, 0
		for _, s := range seriesOf(t, chart) {
			if s.Type != "line" {
				want += len(s.Data)
			}
		}
		for _, path := range elements(chart, "path") {
			if fill := attribute(path, "fill"); strings.HasPrefix(fill, "#") && !strings.Contains(attribute(path, "d"), "NaN") {
				drawn, fills = drawn+1, append(fills, fill)
			}
		}
		if want == 0 || drawn < want {
			t.Errorf("%s shows %d of its %d bars and points", attribute(chart, "aria-label"), drawn, want)
		}
	}
	if !slices.Contains(fills, firstArmInTheDark) {
		t.Errorf("nothing has the colour %s", firstArmInTheDark)
	}
	if len(elements(root, "img")) != 0 || len(elements(root, "script")) != 2 {
		t.Error("a name became an element")
	}
	testkit.WantText(t, textOf(elements(root, "main")[0]), reports.Printable(awkward))
	testkit.WantText(t, textOf(charts[len(charts)-5]), "=1+1 </script><img src=x")
}

// The test above would pass just as well if the console could not be seen.
func TestBrowserReportsWhatAPageMustNotDo(t *testing.T) {
	t.Parallel()
	_, console := load(t, strings.Replace(export(t, "html", clean()), "<main>", `<main><img src="chart.png"><script>0</script>`, 1))
	testkit.WantText(t, strings.Join(console, ""), "img-src", "script-src")
}
