package records

import "fmt"

// ReadsRequest reports whether the arm is an outside engine that speaks the engine protocol, and so is told its name.
func (a Arm) ReadsRequest() bool {
	scraped := a.Patterns != nil && a.Patterns.TokensPerSecond+a.Patterns.Seconds != ""
	return a.Loop == "" && a.Server == nil && !scraped
}

// SamenessWarning says what it means that the arm has a SameAs.
func (a Arm) SamenessWarning() string {
	why := "they are started with the same command and variables"
	switch {
	case a.Server != nil && a.Server.URL != "":
		why = "they ask the same server for the same thing"
	case a.ReadsRequest():
		why += ", so they differ only if the engine switches on the request's arm"
	}
	return fmt.Sprintf("%s against %s is an A/A run: %s. Check the switch between them", a.Name, a.SameAs, why)
}
