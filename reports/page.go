package reports

import (
	"crypto/sha256"
	"embed" // a page must work offline, so it carries all that it needs
	"encoding/base64"
	"html/template"
	"io"
	"strings"
	"sync"
)

//go:embed assets
var assets embed.FS

// The assets that a page needs. A site has each once, and a page that stands alone has them inside.
const styleSheet = "assets/page.css"

var chartScripts = []string{"assets/echarts/echarts.common.min.js", "assets/charts.js"}

// signature is on every page, so that a site knows its own files.
const signature = "Made by capbench."

// A page is one HTML file that works offline, in light and dark.
type page struct {
	Title  string
	Charts bool // it has charts, and so needs the scripts
	Trail  []link
	at     addresses
}

// templates are parsed on first use, since every leg of a built-in arm starts this program.
var templates = sync.OnceValue(func() *template.Template {
	helpers := template.FuncMap{"text": Printable, "table": (*Table).html, "links": linksHTML, "facts": factsHTML, "heading": headingHTML}
	return template.Must(template.New("").Funcs(helpers).ParseFS(assets, "assets/*.html"))
})

func asset(name string) string {
	text, _ := assets.ReadFile(name)                      // it is embedded
	return strings.ReplaceAll(string(text), "\r\n", "\n") // as a browser does before it hashes a script
}

// pageBytes is room for most pages, which spares growing a buffer many times for each of thousands.
const pageBytes = 48 << 10

func render(name string, view any) (template.HTML, error) {
	var out strings.Builder
	out.Grow(pageBytes)
	err := templates().ExecuteTemplate(&out, name, view)
	return template.HTML(out.String()), err
}

// write fills the page with the named template. Its security policy lets nothing else run or be fetched.
func (p page) write(w io.Writer, name string, view any) error {
	body, err := render(name, view)
	if err != nil {
		return err
	}
	frame := struct {
		page
		Body, Signature template.HTML
		Policy          string
		Style           template.CSS
		Scripts         []template.JS
		StyleAddress    string
		ScriptAddresses []string
	}{page: p, Body: body, Signature: signature, Policy: "default-src 'none'; img-src data:; style-src 'unsafe-inline'"}
	if p.at.site != nil {
		frame.StyleAddress = p.at.root + styleSheet
		frame.Policy += " 'self' file:"
	} else {
		frame.Style = template.CSS(asset(styleSheet))
	}
	switch {
	case p.Charts && p.at.site != nil:
		frame.Policy += "; script-src 'self' file:"
		for _, name := range chartScripts {
			frame.ScriptAddresses = append(frame.ScriptAddresses, p.at.root+name)
		}
	case p.Charts:
		frame.Policy += "; script-src"
		for _, name := range chartScripts {
			sum := sha256.Sum256([]byte(asset(name)))
			frame.Policy += " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
			frame.Scripts = append(frame.Scripts, template.JS(asset(name)))
		}
	}
	return templates().ExecuteTemplate(w, "page.html", frame)
}
