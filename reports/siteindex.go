package reports

import (
	"html/template"
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// A list is one kind of thing on a site. The index shows the newest few, and further pages have them all.
type list struct {
	name, title    string // the name is in addresses
	count, onIndex int
	show           func(p part, at addresses) (template.HTML, error)
}

type listView struct {
	Anchor, Title string
	Body          template.HTML
	Pages         []link
}

type indexView struct {
	Title, Subtitle string
	Latest          *campaignView
	LatestLink      link
	Lists           []listView
}

func (s *site) lists() []list {
	found := stepsIn(s.series)
	slices.Reverse(found)
	// A series of one campaign is no history yet. That campaign's page leads to it.
	histories := slices.DeleteFunc(slices.Clone(s.series), func(one *series) bool { return len(one.Entries) < 2 })
	return []list{
		{"steps", "Steps in speed", len(found), 6, func(p part, at addresses) (template.HTML, error) {
			return render("steps", viewSteps(newestFirst(found, p), at))
		}},
		{"histories", "Histories", len(histories), 12, func(p part, at addresses) (template.HTML, error) {
			var cards []seriesCard
			for _, one := range newestFirst(histories, p) {
				cards = append(cards, one.card(at))
			}
			return render("cards", cards)
		}},
		{"ladders", "Ladders", len(s.ladders), 12, func(p part, at addresses) (template.HTML, error) {
			return render("card", ladderList(newestFirst(s.ladders, p), at))
		}},
		{"sweeps", "Sweeps and runs of several cases", len(s.groups), 12, func(p part, at addresses) (template.HTML, error) {
			return render("card", groupList(newestFirst(s.groups, p), at))
		}},
		{"campaigns", "Campaigns", len(s.campaigns), 40, func(p part, at addresses) (template.HTML, error) {
			return render("card", campaignList(newestFirst(s.campaigns, p), at))
		}},
	}
}

func (s *site) writeIndex() error {
	at := addresses{site: s}
	index := indexView{Title: s.headline(s.campaigns)}
	if len(s.campaigns) > 0 {
		first, last := s.campaigns[0], s.campaigns[len(s.campaigns)-1]
		index.Subtitle = strings.Join(slices.Compact([]string{date(first.Campaign.Started), date(last.Campaign.Started)}), " to ")
		index.Latest = &campaignView{Standing: standing(last), Tone: toneOf(last), Subtitle: subtitle(last), Answers: answerLines(last)}
		index.LatestLink = link{"Latest: " + shownTitle(last), at.campaign(last.ID)}
	}
	for _, l := range s.lists() {
		if l.count == 0 {
			continue
		}
		view, err := l.view(part{max(l.count-l.onIndex, 0), l.count}, at)
		if err != nil {
			return err
		}
		index.Lists = append(index.Lists, view)
		if err := s.writeList(l); err != nil {
			return err
		}
	}
	return s.write("index.html", page{Title: index.Title}, "index", index)
}

func (s *site) writeList(l list) error {
	for _, p := range partsOf(l.count, l.onIndex) {
		view, err := l.view(p, s.inner())
		if err != nil {
			return err
		}
		heading := l.title + ", " + p.String()
		if err := s.write(l.path(p), page{Title: heading}, "index", indexView{Title: heading, Lists: []listView{view}}); err != nil {
			return err
		}
	}
	return nil
}

func (l list) path(p part) string { return "lists/" + l.name + p.suffix() + ".html" }

func (l list) view(shown part, at addresses) (view listView, err error) {
	view = listView{Anchor: l.name, Title: l.title}
	for _, p := range slices.Backward(partsOf(l.count, l.onIndex)) {
		view.Pages = append(view.Pages, link{p.String(), at.root + l.path(p)})
	}
	view.Body, err = l.show(shown, at)
	return view, err
}

func campaignList(entries []*records.Entry, at addresses) *Table {
	t := &Table{Header: []string{"campaign", "started (UTC)", "commit", "verdict", "speed", "replay", "tokens"}, stacks: true}
	name := namer(entries, shownTitle, seriesTitle)
	for _, e := range entries {
		answers, started := e.Answers(), e.Campaign.Started.UTC().Format("2006-01-02 15:04")
		t.Add(name(e), started, shortCommit(commitOf(e, "")), standing(e), headlineFigure(e), string(answers.Replay), string(answers.Tokens))
	}
	t.dropBlank("commit")
	return t.toneVerdicts(entries).linkRows(func(row int) string { return at.campaign(entries[row].ID) }, "campaign")
}

func groupList(groups [][]*records.Entry, at addresses) *Table {
	t := &Table{Header: []string{"run", "started", "results"}, stacks: true}
	for _, group := range groups {
		t.Add(groupTitle(group), date(group[0].Campaign.Started), tally(group))
	}
	return t.linkRows(func(row int) string { return at.root + groupPath(groups[row][0].Campaign.Case.Series) }, "run")
}

func ladderList(ladders []*records.Ladder, at addresses) *Table {
	t := &Table{Header: []string{"ladder", "verdict", "cells", "as of"}, stacks: true}
	for _, l := range ladders {
		t.Add(l.Name, string(l.Status()), ladderTally(l), date(l.Time))
	}
	t.tones = func(row, column int) tone {
		if t.Header[column] != "verdict" {
			return ""
		}
		return ladderTones[ladders[row].Status()]
	}
	return t.linkRows(func(row int) string { return at.root + ladderPath(ladders[row].Name) }, "ladder")
}
