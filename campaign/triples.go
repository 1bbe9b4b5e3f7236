package main

import (
	"fmt"
	"strings"

	"github.com/capbench/capbench/internal/config"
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

// explainTriples adds the word that the decoder does not know of to its complaint about triples.
func explainTriples(err error) error {
	if err != nil && strings.Contains(err.Error(), ": triples is \"") {
		return fmt.Errorf("%w, or auto", err)
	}
	return err
}
