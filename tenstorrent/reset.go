package tenstorrent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/child"
)

// Reset resets this card alone. A simulator starts afresh in every worker, so it needs nothing.
func (d *device) Reset(ctx context.Context) error {
	if d.info.Simulated {
		return nil
	}
	tool, err := exec.LookPath("tt-smi")
	if err != nil {
		return problem.Refused("resetting %s needs tt-smi 4.2 or newer on PATH: pip install tt-smi, or turn reset off", d.info.Name)
	}
	// tt-smi resets every card if it is given an address that it cannot find, so it gets the card's present node.
	cards := listCards(d.root)
	at := slices.IndexFunc(cards, func(c card) bool { return c.address == d.address })
	if at < 0 {
		return fmt.Errorf("%s is no longer at %s: check the card with tt-smi, or restart the machine", d.info.Name, d.address)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.patience, fmt.Errorf("it had not finished after %s", d.patience))
	defer cancel()
	var output bytes.Buffer
	cmd := exec.Command(tool, "-r", cards[at].node)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, visibleVariable+"=") })
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := child.Run(ctx, cmd); err != nil {
		err = fmt.Errorf("tt-smi -r %s failed (%w): run it by hand to see why, or turn reset off", cards[at].node, err)
		if said := lastLine(output.String()); said != "" {
			return errors.Join(err, errors.New("tt-smi said: "+said))
		}
		return err
	}
	return nil
}
