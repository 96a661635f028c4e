package helmchart_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
)

func TestACopyGetsTheLocalDependenciesThatItLacks(t *testing.T) {
	copied := migration.Files{}
	helmchart.Copy(copied, migration.Files{
		"pos/Chart.yaml": []byte("name: pos"),
		"pos/requirements.yaml": []byte(`dependencies: [{name: lib, repository: "file://../lib"},
  {name: db, repository: "file://../db"}, {name: far, repository: "https://charts.invalid"}]`),
		"pos/charts/db-1.0.0.tgz": nil,
		"pos/.sourceignore":       nil,
		"lib/Chart.yaml":          nil,
		"db/Chart.yaml":           nil,
	}, "pos")
	require.Equal(t, []string{
		"chart/Chart.yaml", "chart/charts/db-1.0.0.tgz", "chart/charts/lib/Chart.yaml", "chart/requirements.yaml",
	}, slices.Sorted(maps.Keys(copied)))
}
