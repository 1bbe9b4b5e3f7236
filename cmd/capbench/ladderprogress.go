package main

import (
	"fmt"

	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

// ladderProgress turns the progress of many campaigns into one bar on a terminal, and into labelled lines elsewhere.
type ladderProgress struct {
	*progress
	done, total int
}

func cellLabel(cell records.Cell) string { return cell.Model + " on " + cell.Place() + ": " }

func (p *ladderProgress) said(cell records.Cell, line string) {
	p.Note(reports.Printable(cellLabel(cell) + line))
}

func (p *ladderProgress) stepped(cell records.Cell, step string) {
	p.show(float64(p.done)/float64(p.total), fmt.Sprintf("%d/%d cells", p.done, p.total), cellLabel(cell)+step)
}

func (p *ladderProgress) ended(cell records.Cell) {
	p.done++
	status := string(cell.Status)
	if cell.Earlier {
		status += ", from an earlier run"
	}
	p.said(cell, status)
}
