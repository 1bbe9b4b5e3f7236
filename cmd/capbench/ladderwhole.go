package main

import (
	"slices"

	"github.com/capbench/capbench/bench/ladder"
	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/records"
)

// repeatCommand returns the command that runs one cell of a ladder again, with the settings of this run.
func (s *settings) repeatCommand(path string, cell ladder.Cell) []string {
	place := records.Cell{Host: cell.Host.Name, Device: cell.Device}.Place()
	command := []string{"capbench", "ladder", "--only=" + cell.Row, "--host=" + place, "--again"}
	for _, setting := range s.given() {
		command = append(command, "--"+flagName(setting.Key)+"="+setting.Value)
	}
	if path[0] == '-' {
		path = "./" + path
	}
	return slices.Insert(command, 2, path)
}

// wholeGrid fills in the cells that a grid leaves out, as the record in dir has them. It returns all in the file's order.
func wholeGrid(grid *records.Ladder, path string, s *settings, dir string) (*records.Ladder, error) {
	file, err := campaign.LoadLadder(path, campaign.Selection{}, s.given()...)
	if err != nil { // only the cells that were picked have to be sound
		grid.LeftOut = []records.Cell{{Model: "the other cells", Status: records.CellIncomplete, Detail: err.Error()}}
		return grid.Whole(), nil //nolint:nilerr // the grid says what is wrong
	}
	whole := *grid
	if whole.Cells, err = ladder.Recall(file.Cells, dir); err != nil {
		return nil, err
	}
	picked := map[[2]string]records.Cell{}
	for _, cell := range grid.Cells {
		picked[[2]string{cell.Model, cell.Place()}] = cell
	}
	for i, cell := range whole.Cells {
		if result, found := picked[[2]string{cell.Model, cell.Place()}]; found {
			whole.Cells[i] = result
		} else {
			grid.LeftOut = append(grid.LeftOut, cell)
		}
	}
	return &whole, nil
}
