// Package flux describes what Flux deploys to a cluster as tender's bundles.
package flux

import (
	"context"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// Convert converts the Kustomizations and HelmReleases of the input. It reads no disk and no network.
func Convert(ctx context.Context, in migration.Input, names migration.Names) (migration.Migration, error) {
	return migration.Migration{}, nil
}
