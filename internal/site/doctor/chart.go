package doctor

import (
	"os"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// firstChart returns the name of a bundle whose newest stored revision is a Helm chart, or "".
func (c checker) firstChart() string {
	for _, bundle := range c.desired.Bundles {
		var revision store.Revision
		c.view(bundle.Name, func(tx *store.Tx) error {
			state, err := tx.State()
			if err == nil {
				revision, err = tx.Revision(state.Wanted.Digest)
			}
			return err
		})
		if revision.Digest != "" && render.IsChart(c.filesOf(revision), bundle.Path) {
			return bundle.Name
		}
	}
	return ""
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
