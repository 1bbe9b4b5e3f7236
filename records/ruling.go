package records

// A Ruling is how a campaign fared against the thresholds of a CI job. Those belong to the job and not to the
// campaign, so a ruling stands beside the verdict in a report and leaves the record as it is.
type Ruling struct {
	// Outcome is Unchecked if there was an earlier campaign to compare with, but no threshold.
	Outcome Outcome `json:"outcome"`
	// Against is the earlier campaign that each arm was set against. Without one, the last arm was set against the first.
	Against string `json:"against,omitempty"`
	// Paired is false against an earlier campaign: whatever else changed between the two is in the ratios too.
	Paired bool     `json:"paired"`
	Ratios []Ratio  `json:"ratios"`
	Checks []Check  `json:"checks"`
	Notes  []string `json:"notes,omitempty"`
}

// A Ratio is an arm's tok/s over a baseline's, with its 95% interval. What could not be computed is nil.
type Ratio struct {
	Arm string `json:"arm"`
	// Baseline is another arm, or the id of the earlier campaign.
	Baseline string   `json:"baseline"`
	Ratio    *float64 `json:"ratio"`
	Low      *float64 `json:"low"`
	High     *float64 `json:"high"`
}

// The gates of a [Ruling].
const (
	GateVerdict       Gate = "verdict" // the campaign is clean and current
	GateAgainst       Gate = "against" // there is an earlier campaign to set it against
	GateStrict        Gate = "strict"  // nothing is unchecked or provisional
	GateMinSpeedup    Gate = "min-speedup"
	GateMaxRegression Gate = "max-regression"
)

// Failed reports whether there is a ruling, and it went against the campaign.
func (r *Ruling) Failed() bool { return r != nil && r.Outcome == Fail }
