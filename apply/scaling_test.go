package apply_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

func TestClaimsLostByScaling(t *testing.T) {
	set := func(whenScaled, spec string) []apply.Manifest {
		return []apply.Manifest{{JSON: fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "StatefulSet",
			"metadata": {"name": "db"}, "spec": {%s "persistentVolumeClaimRetentionPolicy": {"whenScaled": %q},
			"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}}`, spec, whenScaled)}}
	}
	for name, c := range map[string]struct {
		after []apply.Manifest
		want  []string
	}{
		"one fewer":          {set("Delete", `"replicas": 2,`), []string{"data-db-2"}},
		"the default of one": {set("Delete", ""), []string{"data-db-1", "data-db-2"}},
		"other ordinals":     {set("Delete", `"replicas": 3, "ordinals": {"start": 1},`), []string{"data-db-0"}},
		"more":               {set("Delete", `"replicas": 4,`), nil},
		"they are retained":  {set("Retain", `"replicas": 0,`), nil},
	} {
		var names []string
		for _, claim := range apply.ClaimsLostByScaling(set("Delete", `"replicas": 3,`), c.after, "shop") {
			require.Equal(t, "shop", claim.Namespace)
			names = append(names, claim.Name)
		}
		require.Equal(t, c.want, names, name)
	}

	atRisk := apply.ID{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data-db-2"}
	require.Equal(t, []apply.ID{atRisk}, apply.ClaimsAtRiskFromScaling(set("Delete", `"replicas": 2,`), "shop"))
	require.Empty(t, apply.ClaimsAtRiskFromScaling(set("Retain", `"replicas": 2,`), "shop"))
}
