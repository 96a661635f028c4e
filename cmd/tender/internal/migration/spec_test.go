package migration_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
)

type spec struct {
	URL     string
	Renamed bool `json:"other"`
	Values  json.RawMessage
	Install *struct{ Replace bool }
	Items   []struct{ Name string }
}

func readSpec(t *testing.T, text string) (spec, []string, error) {
	objects, err := render.Objects("a.yaml", []byte("{kind: App, metadata: {name: a}, spec: "+text+"}"))
	require.NoError(t, err)
	return migration.ReadSpec[spec](objects[0])
}

func TestReadSpecNamesTheFieldsThatTheStructLacks(t *testing.T) {
	got, unknown, err := readSpec(t, `{url: x, other: true, values: {any: 1}, later: 1, unset: false, none: [],
  install: {replace: true, crds: Skip}, items: [{name: a, more: 1}, {more: 2}]}`)
	require.NoError(t, err)
	require.Equal(t, "x", got.URL)
	require.Equal(t, []string{"spec.install.crds", "spec.items.more", "spec.later"}, unknown)
}

func TestReadSpecNamesAWrongFieldButNotItsValue(t *testing.T) {
	_, _, err := readSpec(t, "{install: {replace: hunter2}}")
	require.ErrorContains(t, err, "spec.install.replace")
	require.NotContains(t, err.Error(), "hunter2")
}
