package overview

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
)

var (
	//go:embed page/page.html
	pageMarkup string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string
)

// Page is a view as an HTML page.
type Page struct {
	View  View
	Title string
	// Verified says that the reports were checked against known site keys.
	Verified bool
	// Refresh, if set, is how often the page fetches data.json from the server that it came from.
	Refresh time.Duration
	// Error says why View could not be brought up to date.
	Error string
}

// pageHead is all that the page shows besides the sites.
// The page's script puts each string into a text node, never into markup.
type pageHead struct {
	Title    string        `json:"title"`
	At       time.Time     `json:"at,omitzero"`
	Enrolled bool          `json:"enrolled"`
	Refresh  float64       `json:"refresh,omitempty"`
	Error    string        `json:"error,omitempty"`
	Order    []Condition   `json:"order"`
	Summary  []Group       `json:"summary"`
	Rollouts []Rollout     `json:"rollouts"`
	Rings    []Ring        `json:"rings"`
	Failures []Failure     `json:"failures"`
	Facts    []pageFactKey `json:"facts"`
	GroupBy  []string      `json:"groupBy,omitempty"`
}

type pageFactKey struct {
	Name string `json:"name"`
	Unit unit   `json:"unit"`
}

// Policy returns the page's Content-Security-Policy.
func (p Page) Policy() string {
	policy := fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'",
		hashOf(pageStyle), hashOf(pageScript))
	if p.Refresh > 0 {
		policy += "; connect-src 'self'"
	}
	return policy
}

// Write writes one HTML file. Without Refresh, it loads nothing else.
func (p Page) Write(out io.Writer) error {
	before, after, _ := strings.Cut(pageMarkup, "{{data}}")
	replacer := strings.NewReplacer("{{policy}}", p.Policy(), "{{style}}", pageStyle, "{{script}}", pageScript)
	if _, err := replacer.WriteString(out, before); err != nil {
		return err
	}
	if err := p.WriteData(out); err != nil {
		return err
	}
	_, err := replacer.WriteString(out, after)
	return err
}

// WriteData writes the JSON that the page's script reads, one site at a time to save memory.
// Marshal escapes < and &, so no string can close a script element.
func (p Page) WriteData(out io.Writer) error {
	head, err := json.Marshal(p.head())
	if err != nil {
		return err
	}
	w := bufio.NewWriter(out)
	_, _ = fmt.Fprintf(w, `%s,"sites":[`, head[:len(head)-1]) // Flush reports any failed write.
	for i, s := range p.View.Sites {
		site, err := json.Marshal(newPageSite(s))
		if err != nil {
			return err
		}
		if i > 0 {
			_ = w.WriteByte(',')
		}
		_, _ = w.Write(site)
	}
	_, _ = w.WriteString("]}")
	return w.Flush()
}

// head escapes what sites have reported, because a bidirectional
// control character reorders the text around it in a browser as in a terminal.
func (p Page) head() pageHead {
	v := p.View
	head := pageHead{
		Title: p.Title, At: v.At, Enrolled: p.Verified, Refresh: p.Refresh.Seconds(), Error: term.Safe(p.Error),
		Order: Conditions, Summary: slices.Clone(v.Summary), Rollouts: slices.Clone(v.Rollouts),
		Rings: slices.Clone(v.Rings), Failures: slices.Clone(v.Failures), GroupBy: FactNames(v.groupedBy),
	}
	for i := range head.Summary {
		g := &head.Summary[i]
		escape(&g.Bundle, &g.Version, &g.State, &g.Health)
	}
	for i := range head.Rollouts {
		r := &head.Rollouts[i]
		escape(&r.Channel, &r.Bundle, &r.Digest, &r.Version, &r.Halted)
	}
	for i := range head.Rings {
		r := &head.Rings[i]
		escape(&r.Channel, &r.Name, &r.Halted)
	}
	for i := range head.Failures {
		f := &head.Failures[i]
		escape(&f.Bundle, &f.Version, &f.Code, &f.Example)
	}
	for _, fact := range Facts {
		head.Facts = append(head.Facts, pageFactKey{fact.Name, fact.unit})
	}
	return head
}

// maxPageText is well above the length to which a site cuts its own messages.
const maxPageText = 1000

func escape(fields ...*string) {
	for _, field := range fields {
		*field = term.Safe(fmt.Sprintf("%.*s", maxPageText, *field))
	}
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
