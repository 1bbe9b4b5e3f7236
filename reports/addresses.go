package reports

import (
	"net/url"
	"regexp"
	"strings"
)

// A link without an address is shown as plain text.
type link struct{ Text, Address string }

// addresses says where things are, as seen from one page. The address of something that is not there is "".
type addresses struct {
	// site is nil on a page that stands alone, and root leads from the page to the site's top folder.
	site *site
	root string
	// shown has the ids of the campaigns on such a page.
	shown map[string]bool
}

func (a addresses) campaign(id string) string {
	switch {
	case a.site != nil && a.site.listed[id] != nil:
		return a.root + campaignPath(id)
	case a.shown[id]:
		return "#" + fileName(id)
	}
	return ""
}

// section returns the id of a part of a campaign.
func (a addresses) section(id, name string) string {
	if a.site != nil {
		return name
	}
	return fileName(id) + "-" + name
}

func (a addresses) series(s *series) string {
	if a.site != nil {
		return a.root + seriesPath(s, "")
	}
	return "#" + s.anchor()
}

func (a addresses) log(name string) string {
	return a.root + (&url.URL{Path: name}).EscapedPath()
}

func campaignPath(id string) string { return "campaigns/" + fileName(id) + ".html" }

func seriesPath(s *series, suffix string) string { return "history/" + s.key + suffix + ".html" }

func groupPath(id string) string { return "sweeps/" + fileName(id) + ".html" }

func ladderPath(name string) string { return "ladders/" + fileName(name) + ".html" }

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// fileName returns a name as it is if that is safe in an address and on any file system, as a campaign's id is.
// Any other gets a safe one that is its own.
func fileName(name string) string {
	safe := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if safe == name && name != "" && len(name) <= 60 {
		return name
	}
	return strings.TrimPrefix(safe[:min(len(safe), 40)]+"-"+fingerprint(name), "-")
}
