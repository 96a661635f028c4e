package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// earlierConfig returns a config as the first versions of tender wrote it.
func earlierConfig() string {
	const body = `# The daemon takes one in by itself. docs/reference/config.md describes every key.
site: shop-1
kubeconfig: /etc/rancher/k3s/k3s.yaml
keys: [/etc/tender/cosign.pub]
bundles:
  - name: pos
    url: oci://registry.example.com/apps/pos:stable
`
	sum := sha256.Sum256([]byte(body))
	return fmt.Sprintf("# Written by `tender install` (%x), which never overwrites an edit.\n%s", sum[:4], body)
}

func TestFlagsChangeOnlyAnUneditedConfig(t *testing.T) {
	for text, wantSite := range map[string]string{
		earlierConfig():                       "shop-2",
		earlierConfig() + "logLevel: debug\n": "shop-1",
	} {
		host := Host{ConfigFile: filepath.Join(t.TempDir(), "config.yaml")}
		require.NoError(t, os.WriteFile(host.ConfigFile, []byte(text), 0o600))
		d, err := host.draftConfig(Options{Settings: Settings{Site: "shop-2"}}, nil)
		require.NoError(t, err)
		require.Equal(t, wantSite, d.config.Site)
		require.Equal(t, wantSite == "shop-2", isUnedited(d.text))
	}
}

func TestTheBannerIsThatOfEarlierVersions(t *testing.T) {
	const earlier = "# Written by `tender install`, which replaces it. For changes use `systemctl edit tender`.\n"
	require.Equal(t, earlier, banner)
}
