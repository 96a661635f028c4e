package status

import (
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// Import is what came of a file: each thing in it, and the status with the bundles that it was for.
type Import struct {
	Imported []Imported `json:"imported"`
	Site
}

// Imported is a bundle, a channel, a list of keys or an image.
type Imported struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Digest  string  `json:"digest,omitempty"`
	Version string  `json:"version,omitempty"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message,omitempty"`
}

// Outcome is what an import did with one thing.
type Outcome string

// The outcomes.
const (
	Taken     Outcome = "taken"
	Unchanged Outcome = "unchanged"
	// Skipped is not for this site, and Absent is an image that a bundle names and the file does not have.
	Skipped Outcome = "skipped"
	Absent  Outcome = "absent"
)

// These phases of an import count bytes. Measuring finds how much room the images will take once they are unpacked.
const (
	Measuring Phase = "measuring"
	Unpacking Phase = "unpacking"
)

// addImports tells of the files in importDir that were refused.
func (r Reader) addImports(site *Site) error {
	if r.Desired.Config.ImportDir == "" {
		return nil
	}
	return r.view("", func(tx *store.Tx) error {
		all, err := tx.Imports()
		for _, file := range all {
			if p := file.Refusal; p.Code != "" {
				site.Problems = append(site.Problems, Problem{
					Code: problem.ImportRefused, Object: file.Name, Message: p.Code + ": " + p.Message, Hint: p.Hint,
					Since: p.Since,
				})
			}
		}
		return err
	})
}
