package relay

import (
	"encoding/json"
	"os"

	"github.com/capbench/capbench/records"
)

// OriginFlag is the flag of "capbench run" that names the file with its [Origin].
const OriginFlag = "ladder-origin"

// An Origin is what a ladder tells a cell's campaign to record, since its own command names a scratch file.
type Origin struct {
	Command []string           `json:"command"`
	Ladder  records.LadderHost `json:"ladder"`
}

// Write leaves the origin in a file.
func (o Origin) Write(path string) error {
	text, _ := json.Marshal(o) // it is plain data
	return os.WriteFile(path, text, 0o600)
}

// ReadOrigin returns the origin in a file.
func ReadOrigin(path string) (o Origin, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return o, err
	}
	err = json.Unmarshal(text, &o)
	return o, err
}
