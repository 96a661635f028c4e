package metrics

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// page writes the text format. Prometheus' own library would add 2 MiB to the
// binary and to the resident memory, for these few lines.
type page struct {
	bytes.Buffer
	name string
}

// family begins a metric. Its samples must follow before the next begins.
func (p *page) family(name, kind, help string) {
	p.name = name
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

// sample takes labels as names and values in turn.
func (p *page) sample(value float64, labels ...string) { p.suffixedSample("", value, labels...) }

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *page) suffixedSample(suffix string, value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escape.Replace(strings.ToValidUTF8(pair[1], "\uFFFD"))+`"`)
	}
	p.WriteString(p.name + suffix)
	if len(pairs) > 0 {
		p.WriteString("{" + strings.Join(pairs, ",") + "}")
	}
	p.WriteString(" " + number(value) + "\n")
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
