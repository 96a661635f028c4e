package overview

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/tender-edge/tender/internal/base/term"
)

// WriteJSON encodes one site at a time, each on a line. The JSON of a whole fleet would take too much memory.
func (v View) WriteJSON(out io.Writer) error {
	sites := v.Sites
	v.Sites = []*Site{}
	head, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	w := bufio.NewWriter(out)
	_, _ = w.Write(bytes.TrimSuffix(term.SafeJSON(head), []byte("]\n}"))) // Flush reports any failed write.
	for i, site := range sites {
		line, err := json.Marshal(site)
		if err != nil {
			return err
		}
		if i > 0 {
			_ = w.WriteByte(',')
		}
		_, _ = w.Write(append([]byte("\n    "), term.SafeJSON(line)...))
	}
	_, _ = w.WriteString("\n  ]\n}\n")
	return w.Flush()
}
