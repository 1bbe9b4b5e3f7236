package campaign

import (
	"strings"

	"github.com/capbench/capbench/campaign/internal/config"
)

// hasAutoTriples reports whether a campaign's triples are the word auto.
func hasAutoTriples(campaign *config.Node) bool {
	triples := campaign.Get("triples")
	return triples != nil && triples.Kind == config.Scalar && strings.EqualFold(strings.TrimSpace(triples.Text), "auto")
}

// withoutAutoTriples leaves triples only if it is meant to be a number.
func withoutAutoTriples(campaign *config.Node) *config.Node {
	if hasAutoTriples(campaign) {
		return campaign.With("triples", nil)
	}
	return campaign
}
