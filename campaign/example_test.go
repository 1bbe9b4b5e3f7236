package campaign_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// This loads a campaign file, runs it into a record, and reports it.
func Example() {
	record, _ := os.MkdirTemp("", "record-")
	defer os.RemoveAll(record)

	campaigns, err := campaign.Load("testdata/example.yaml", campaign.Setting{Key: "record", Value: record})
	if err != nil {
		log.Panic(err)
	}
	entry, err := campaigns[0].Run(context.Background(), campaign.DefaultEnvironment("capbench"))
	if err != nil {
		log.Panic(err)
	}
	if err := reports.Text(os.Stderr, []*records.Entry{entry}); err != nil {
		log.Panic(err)
	}
	fmt.Println(entry.Status(), "after", len(entry.Legs), "legs")
	// Output: clean after 12 legs
}
