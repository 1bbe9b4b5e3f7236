package ladder

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/internal/sys/atomicfile"
	"github.com/capbench/capbench/internal/sys/textfile"
	"github.com/capbench/capbench/records"
)

const maxMemoBytes = 1 << 20

// A memo is a cell's last attempt, as a file in the record's folder. A refusal starts no campaign, so the record's
// own lines could not say that such a cell is finished. Each cell has a file to itself, which git merges well.
type memo struct {
	Model string `json:"model"` // these two are for people
	Place string `json:"place"`
	attempt
}

func hashOf(parts ...any) string {
	text, _ := json.Marshal(parts) // they are all plain data
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// key changes with whatever could change the cell's result, as far as the ladder's file can tell.
func (c *Cell) key() string {
	h := c.Host
	var job Slurm
	if h.Slurm != nil {
		job = *h.Slurm
		job.Time = "" // raising it for one slow model must not cost the others
	}
	return hashOf(c.Model, c.Campaign, h.Name, h.SSH, h.SSHOptions, h.Slurm != nil, job, h.Dir, new(secrets.Set).HideVariables(h.Env), h.Setup)
}

func memoPath(dir string, cell *Cell) string { return filepath.Join(dir, "ladder", cell.key()+".json") }

func remember(dir string, cell *Cell, a *attempt) error {
	text, err := json.MarshalIndent(memo{cell.Model, cell.blank().Place(), *a}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(memoPath(dir, cell), append(text, '\n'))
}

// recall returns each cell's last attempt, or nil. A memo that cannot be read only means that its cell runs again.
func recall(cells []Cell, dir string) ([]*attempt, error) {
	entries, _, err := records.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	byID := map[string]*records.Entry{}
	for _, entry := range entries {
		byID[entry.ID] = entry
	}
	attempts := make([]*attempt, len(cells))
	for i := range cells {
		var m memo
		if text, err := textfile.Read(memoPath(dir, &cells[i]), maxMemoBytes); err == nil && json.Unmarshal(text, &m) == nil {
			m.entry, attempts[i] = byID[m.ID], &m.attempt
		}
	}
	return attempts, nil
}

// owner tells this record from others that send the same cell to the same account.
func owner(dir string) string {
	hostname, _ := os.Hostname() // the folder alone will nearly always do
	absolute, _ := filepath.Abs(dir)
	return hostname + ":" + absolute
}
