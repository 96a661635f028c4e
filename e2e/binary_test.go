package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

const module = "github.com/tender-edge/tender/"

func dependencies(t *testing.T, pattern string) []string {
	t.Helper()
	cmd := exec.Command("go", "list", "-deps", pattern)
	cmd.Dir = testenv.Root()
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.Fields(string(out))
}

func forbid(t *testing.T, pattern string, prefixes ...string) {
	t.Helper()
	for _, dependency := range dependencies(t, pattern) {
		for _, prefix := range prefixes {
			require.False(t, strings.HasPrefix(dependency+"/", prefix+"/"), "%s must not import %s", pattern,
				dependency)
		}
	}
}

func TestOnlyTheEngineLinksKubernetes(t *testing.T) {
	forbid(t, "./source/...", "k8s.io")
	forbid(t, "./store/...", "k8s.io")
}

// The typed scheme alone would double the binary and the idle memory.
func TestTheBinaryStaysSmall(t *testing.T) {
	forbid(t, "./cmd/tender", "k8s.io/client-go/kubernetes", "k8s.io/client-go/discovery", "k8s.io/kubectl",
		"k8s.io/cli-runtime",
		"sigs.k8s.io/controller-runtime", "testing", module+"internal/testenv")
	// One constant from this package links the types of every core kind, which take 3 MiB. kstatus imports it.
	forbid(t, "./cmd/tender", "k8s.io/api/core/v1")
	require.Subset(t, dependencies(t, "./cmd/tender"), []string{
		"k8s.io/client-go/rest", "github.com/fluxcd/pkg/oci",
		"github.com/hashicorp/go-retryablehttp", "github.com/spf13/pflag", "go.etcd.io/bbolt",
	})
	info, err := os.Stat(binary)
	require.NoError(t, err)
	require.Less(t, info.Size(), int64(32<<20))
}
