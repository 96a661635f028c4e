// Package argocd describes Argo CD's Applications and ApplicationSets as tender's bundles.
package argocd

import (
	"context"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// Convert returns an empty Migration if the input has nothing of Argo CD.
func Convert(ctx context.Context, in migration.Input, names migration.Names) (migration.Migration, error) {
	return migration.Migration{}, nil
}
