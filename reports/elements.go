package reports

import (
	"html/template"
	"strings"
)

// These are the parts of a page that come by the thousand, which a template would be slow to write.

func escaped(text string) string { return template.HTMLEscapeString(Printable(text)) }

// anchored wraps markup in a link, if there is an address.
func anchored(markup, address string) string {
	if address == "" || markup == "" {
		return markup
	}
	return `<a href="` + escaped(address) + `">` + markup + "</a>"
}

func linksHTML(all []link) template.HTML {
	if len(all) == 0 {
		return ""
	}
	var out strings.Builder
	for _, l := range all {
		out.WriteString("<li>" + anchored(escaped(l.Text), l.Address) + "</li>")
	}
	return template.HTML(`<ul class="links">` + out.String() + "</ul>")
}

// headingHTML links a section's heading to the section, so that its address can be copied.
func headingHTML(id, text string) template.HTML {
	return template.HTML(`<h3 id="` + escaped(id) + `">` + anchored(escaped(text), "#"+id) + "</h3>")
}

func factsHTML(facts []fact) template.HTML {
	if len(facts) == 0 {
		return ""
	}
	var out strings.Builder
	for _, f := range facts {
		out.WriteString("<dt>" + escaped(f.Label) + "</dt><dd>" + escaped(f.Value) + "</dd>\n")
	}
	return template.HTML("<dl>\n" + out.String() + "</dl>")
}

// html returns the table in a box that scrolls sideways on a narrow screen, unless its rows stack there.
func (t *Table) html() template.HTML {
	var out strings.Builder
	class := "table"
	if t.stacks {
		class += " stacks"
	}
	out.WriteString(`<div class="` + class + `" tabindex="0"><table><thead><tr>`)
	for column, heading := range t.Header {
		class, text := t.cellHTML(heading, column)
		out.WriteString("<th" + class + ">" + text + "</th>")
	}
	out.WriteString("</tr></thead><tbody>\n")
	for row := range t.Rows {
		t.writeRow(&out, row)
	}
	out.WriteString("</tbody></table></div>")
	return template.HTML(out.String())
}

func (t *Table) writeRow(out *strings.Builder, row int) {
	out.WriteString("<tr")
	if t.anchors != nil {
		out.WriteString(` id="` + escaped(t.anchors(row)) + `"`)
	}
	out.WriteString(">")
	for column, cell := range t.Rows[row] {
		attributes, text := t.cellHTML(cell, column)
		if t.isStruck(row, column) {
			text = "<s>" + text + "</s>"
		}
		if t.addresses != nil {
			text = anchored(text, t.addresses(row, column))
		}
		if t.tones != nil && t.tones(row, column) != "" {
			text = `<span class="tag ` + string(t.tones(row, column)) + `">` + text + "</span>"
		}
		if t.stacks {
			attributes += ` data-label="` + escaped(t.Header[column]) + `"`
		}
		out.WriteString("<td" + attributes + ">" + text + "</td>")
	}
	out.WriteString("</tr>\n")
}

func (t *Table) cellHTML(cell string, column int) (class, text string) {
	switch {
	case t.IsRight(column):
		class = ` class="number"`
	case len(cell) > 30 && strings.Contains(cell, " "):
		return ` class="prose"`, escaped(cell)
	}
	return class, strings.Replace(escaped(cell), " (", " <wbr>(", 1) // a remark may drop to a line of its own
}
