package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Every command except `install` runs unchanged, in order. The node tests cover `install`.
func TestTheCommandsOfTheReadme(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	b.url = "oci://" + registry.Host + "/apps/pos:stable"
	b.configure("healthyFor: 0s")
	b.edit("name: "+b.name, "name: pos")
	b.edit(publicKey, "cosign.pub")
	require.NoError(t, os.Mkdir(b.path("manifests"), 0o700))
	require.NoError(t, os.Mkdir(b.path("sites"), 0o700))
	b.replace("manifests/a.yaml", configMap("a", "1"))
	b.replace("sites/shop-0421.yaml", "region: north")
	b.replace("flux.yaml", published(t, "examples/migrating/flux.yaml"))
	b.run(0, "keygen", "--output-key-prefix", "new")

	var digest string
	values := map[string]string{"status": "2", "rollback": "1", "remove": ""}
	commandLine := regexp.MustCompile("(?m)(?:^|^\\$ |\\| `)tender ([^`\n]+)(?:` \\||$)")
	for _, found := range commandLine.FindAllStringSubmatch(published(t, "README.md"), -1) {
		call, _, _ := strings.Cut(found[1], " #")
		args := strings.Fields(strings.NewReplacer("registry.example.com", registry.Host, "$DIGEST",
			digest).Replace(call))
		if args[0] == "is" { // the first and the last sentence
			continue
		}
		b.run(0, args...)
		if args[0] == "push" {
			b.once(0)
			b.replace("manifests/a.yaml", configMap("a", "2"))
			b.run(0, args...)
			digest = b.once(0).Bundles[0].Running.Digest
		}
		if want, isChecked := values[args[0]]; isChecked && want == "" {
			require.Empty(t, b.uid(greeting))
		} else if isChecked {
			require.Equal(t, want, b.value(greeting, "data", "v"))
		}
		delete(values, args[0])
	}
	require.Empty(t, values)
}
