package doctor

import (
	"os"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// charts has the names of the bundles that need Helm.
type charts struct {
	// known are those whose newest stored revision is a chart.
	known []string
	// likely are those with no stored revision, whose settings have Helm values.
	likely []string
}

// charts includes the bundles of the channels, as far as the site has stored the channels.
func (c checker) charts() (found charts) {
	for _, bundle := range c.desired.Bundles {
		var revision store.Revision
		c.view(bundle.Name, func(tx *store.Tx) error {
			state, err := tx.State()
			if err == nil {
				revision, err = tx.Revision(state.Wanted.Digest)
			}
			return err
		})
		hasValues := bundle.Helm.Values != nil || len(bundle.Helm.ValuesFiles) > 0
		switch {
		case revision.Digest == "" && hasValues:
			found.likely = append(found.likely, bundle.Name)
		case revision.Digest != "" && render.IsChart(c.filesOf(revision), bundle.Path):
			found.known = append(found.known, bundle.Name)
		}
	}
	return found
}

// filesOf verifies no signature, since only the names are used. A damaged revision shows in the status.
func (c checker) filesOf(revision store.Revision) map[string][]byte {
	blobs := readOnlyBlobs{stored: c.store.Blobs()}
	artifact, err := source.Load(blobs, revision.Digest, revision.Signatures, source.Policy{InsecureSkipVerify: true})
	if err != nil {
		return nil
	}
	files, _ := artifact.Files()
	return files
}

// readOnlyBlobs does not quarantine a damaged blob, since doctor changes nothing.
type readOnlyBlobs struct {
	noBlobs
	stored *store.Blobs
}

func (r readOnlyBlobs) Open(digest string) (*os.File, error) { return r.stored.Open(digest) }
