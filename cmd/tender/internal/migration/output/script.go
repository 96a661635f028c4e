package output

import (
	_ "embed"
	"strings"
)

const scriptFile = "publish.sh"

//go:embed publish.sh
var scriptText string

func script(o Options) []byte {
	fill := strings.NewReplacer("@REGISTRY@", shellQuote(o.Registry), "@TAG@", shellQuote(o.Cluster))
	return []byte(fill.Replace(scriptText))
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
