package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/bench/ladder"
	"github.com/capbench/capbench/campaign/internal/config"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/secrets"
)

type ladderRow struct {
	Name        string       `json:"name"`
	Model       string       `json:"model"`
	unsupported *config.Node // words for every host, or a map of them by host
	campaign    *config.Node
}

type ladderHost struct {
	ladder.Host
	Devices     []string `json:"devices"`
	Unsupported *string  `json:"unsupported"`
	campaign    *config.Node
}

type ladderColumn struct {
	host   *ladderHost
	device string
	asked  string // the device as the campaign names it: a kind alone leaves an engine all its cards
}

func (f *ladderFile) addHost(n *config.Node) (err error) {
	if n.Kind == config.Scalar {
		key := "ssh"
		if strings.EqualFold(n.Text, "local") {
			key = "name"
		}
		n = (&config.Node{Origin: n.Origin}).With(key, n)
	}
	// Were these two read as absent, the campaigns would run on this machine, or on a login node.
	if ssh := n.Get("ssh"); ssh != nil && ssh.Kind <= config.Scalar && (ssh.Kind == config.Null || ssh.Text == "") {
		return ssh.Errorf("ssh is empty: give a destination, such as me@box, or remove it to run on this machine")
	}
	if slurm := n.Get("slurm"); slurm != nil && slurm.Kind == config.Null {
		n = n.With("slurm", &config.Node{Kind: config.Map, Origin: slurm.Origin})
	}
	h := &ladderHost{}
	if h.campaign, err = decodeOwn(n, h); err != nil {
		return err
	}
	h.Name = cmp.Or(h.Name, h.SSH)
	if h.Name == "" {
		h.Name = "local"
		if h.Slurm != nil {
			h.Name = cmp.Or(h.Slurm.Partition, "slurm")
		}
	}
	if err := cmp.Or(h.Validate(), f.addColumns(h)); err != nil {
		return n.Errorf("host %q: %v", h.Name, err)
	}
	if h.Unsupported != nil {
		return checkRefusalWords(n.Get("unsupported"))
	}
	return nil
}

func (f *ladderFile) addColumns(h *ladderHost) error {
	if len(h.Devices) > maxLadderSide {
		return fmt.Errorf("it has more devices than the limit of %d: split it up", maxLadderSide)
	}
	if slices.ContainsFunc(f.columns, func(c ladderColumn) bool { return strings.EqualFold(c.host.Name, h.Name) }) {
		return errors.New("another host has that name: give each its own")
	}
	if len(h.Devices) == 0 {
		f.columns = append(f.columns, ladderColumn{host: h})
	}
	seen := map[string]bool{}
	for _, text := range h.Devices {
		names, err := devices.ParseNames(text)
		if err != nil {
			return err
		}
		name := names.String()
		if seen[name] {
			return fmt.Errorf("it lists device %s twice: keep one", name)
		}
		seen[name] = true
		column := ladderColumn{host: h, device: name, asked: name}
		if !strings.Contains(text, ":") {
			column.asked = names[0].Kind
		}
		f.columns = append(f.columns, column)
	}
	return nil
}

func (f *ladderFile) addRow(n *config.Node) (err error) {
	if n.Kind == config.Scalar {
		n = (&config.Node{Origin: n.Origin}).With("model", n)
	}
	row := ladderRow{unsupported: n.Get("unsupported")}
	if row.campaign, err = decodeOwn(n, &row, "unsupported"); err != nil {
		return err
	}
	row.Name = cmp.Or(row.Name, new(secrets.Set).HideValue("", row.Model))
	if row.Name == "" {
		return n.Errorf("this entry of models has neither model nor name: add one")
	}
	if slices.ContainsFunc(f.rows, func(other ladderRow) bool { return strings.EqualFold(other.Name, row.Name) }) {
		return n.Errorf("model %q is listed twice: keep one, or give each its own name", row.Name)
	}
	f.rows = append(f.rows, row)
	return f.checkDeclaration(row.unsupported)
}

func (f *ladderFile) checkDeclaration(n *config.Node) error {
	if n == nil {
		return nil
	}
	if n.Kind != config.Map {
		return checkRefusalWords(n)
	}
	for i, place := range n.Keys {
		switch {
		case !slices.ContainsFunc(f.columns, func(c ladderColumn) bool { return c.closeness(place) > 0 }):
			return n.Items[i].Errorf("unsupported names %.60q, which is no host or device here: did you mean %s?", place, problem.Nearest(place, f.places()))
		case slices.Index(n.Keys, place) < i:
			return n.Items[i].Errorf("unsupported names %q twice: keep one", place)
		}
		if err := checkRefusalWords(n.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

// checkRefusalWords insists on a reason, or a missing driver would pass for the refusal that was expected.
func checkRefusalWords(n *config.Node) error {
	if words := strings.ToLower(strings.TrimSpace(n.Text)); n.Kind != config.Scalar || slices.Contains([]string{"", "true", "yes", "false", "no"}, words) {
		return n.Errorf("unsupported must give words of the refusal, such as \"unsupported: mixture of experts\", or a map of them by host")
	}
	return nil
}
