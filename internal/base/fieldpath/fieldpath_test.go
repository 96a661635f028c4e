package fieldpath

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Path{
		".spec.replicas":           {{Key: "spec"}, {Key: "replicas"}},
		"/data/a.b~1c":             {{Key: "data"}, {Key: "a.b/c"}},
		`metadata.labels["a.b/c"]`: {{Key: "metadata"}, {Key: "labels"}, {Key: "a.b/c"}},
		"items[name=app].ports[0].x[*]": {
			{Key: "items"}, {Key: "app", Field: "name"}, {Key: "ports"}, {Key: "0"}, {Key: "x"}, {Key: Any},
		},
	} {
		path, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, path)
	}
	for _, text := range []string{"", "/", "a..b", "a[", "a b", "/a//b", "metadata.annotations.example.com/key"} {
		_, err := Parse(text)
		require.Error(t, err, text)
	}
}
