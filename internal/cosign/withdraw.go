package cosign

import (
	"context"

	"github.com/tender-edge/tender/internal/registry"
)

const withdrawnType = "application/vnd.tender.withdrawn"

// Withdraw takes back the signatures that Attach has made for a digest. It
// overwrites their tag, since many registries let no client delete one.
func Withdraw(ctx context.Context, repository *registry.Repository, digest string) error {
	return repository.PutNote(ctx, signatureTag(digest), withdrawnType, []byte(digest))
}
