package tenstorrent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
)

const visibleVariable = "TT_VISIBLE_DEVICES"

type architecture struct {
	name   string
	pciID  string
	memory int64 // of one chip
}

var architectures = []architecture{
	{"Blackhole", "0xb140", 32 << 30},
	{"Wormhole", "0x401e", 12 << 30},
}

// A card is one chip that the kernel driver shows.
type card struct {
	address string // on the PCI bus
	node    string // in /dev, where a reset may renumber it
	sysfs   string // the driver's folder for it
}

// findCard reads only what the driver publishes, so it does not disturb a card that is in use.
func findCard(root string, index int) (chip, error) {
	all := listCards(root)
	if len(all) == 0 {
		return chip{}, problem.Refused("tenstorrent is not available (there is no card in /dev/tenstorrent): it needs a card with the tt-kmd driver "+
			"(https://docs.tenstorrent.com), or %s set to a ttsim library (https://github.com/tenstorrent/ttsim), and Python with ttnn %s",
			simulatorVariable, testedTTNN)
	}
	cards, err := visibleCards(all)
	if err != nil {
		return chip{}, err
	}
	if index < 0 || index >= len(cards) {
		return chip{}, problem.Refused("there is no tenstorrent:%d, as %d cards are visible: see capbench devices and %s", index, len(cards), visibleVariable)
	}
	c := cards[index]
	id := attribute(c.sysfs, "device", "device")
	known := slices.IndexFunc(architectures, func(a architecture) bool { return a.pciID == id })
	if known < 0 {
		return chip{}, problem.Refused("tenstorrent:%d (PCI device %s at %s) is neither a Blackhole nor a Wormhole: use another device", index, id, c.address)
	}
	board := attribute(c.sysfs, "tt_card_type")
	info := devices.Info{
		Model: strings.TrimSpace("Tenstorrent " + architectures[known].name + " " + board),
		ID:    "tenstorrent-" + c.address, Memory: architectures[known].memory,
	}
	if strings.HasPrefix(board, "p100") {
		info.Memory = 28 << 30 // one bank of eight is fused off
	}
	if version := attribute(root, "sys/module/tenstorrent/version"); version != "" {
		info.Driver += ", tt-kmd " + version
	}
	if version := attribute(c.sysfs, "tt_fw_bundle_ver"); version != "" {
		info.Driver += ", firmware " + version
	}
	return chip{
		info: info, address: c.address, settings: []string{visibleVariable + "=" + c.address}, patience: 5 * time.Minute,
		oneOfSeveral: strings.HasPrefix(board, "p300") || strings.HasPrefix(board, "galaxy-blackhole"),
	}, nil
}

// listCards numbers the cards as ttnn does: by address, not by their names in /dev.
func listCards(root string) []card {
	nodes, _ := os.ReadDir(filepath.Join(root, "dev/tenstorrent")) // absent without the driver
	var cards []card
	for _, node := range nodes {
		sysfs := filepath.Join(root, "sys/class/tenstorrent", "tenstorrent!"+node.Name())
		if target, err := os.Readlink(filepath.Join(sysfs, "device")); err == nil {
			cards = append(cards, card{filepath.Base(target), "/dev/tenstorrent/" + node.Name(), sysfs})
		}
	}
	slices.SortFunc(cards, func(a, b card) int { return cmp.Compare(a.address, b.address) })
	return cards
}

func visibleCards(all []card) ([]card, error) {
	if list, set := os.LookupEnv(visibleVariable); set {
		return chooseCards(all, list)
	}
	return all, nil
}

// chooseCards reads a list of numbers and parts of addresses.
func chooseCards(all []card, list string) ([]card, error) {
	chosen := map[card]bool{}
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		matched := false
		for i, c := range all {
			if entry == strconv.Itoa(i) || strings.ContainsAny(entry, ":.") && strings.Contains(c.address, entry) {
				chosen[c], matched = true, true
			}
		}
		if !matched {
			return nil, problem.Refused("%s names %q, which is no card here: use numbers from 0 to %d or PCI addresses, or unset it", visibleVariable, entry, len(all)-1)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(c card) bool { return !chosen[c] }), nil
}

// attribute returns a sysfs value, or nothing if this driver or firmware lacks it.
func attribute(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}
