package helm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/problem"
)

// faultyGateway is in front of a server that answers with the code in a request's query.
func faultyGateway(t *testing.T) *gateway {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.RawQuery)
		w.WriteHeader(code)
		if r.Method != http.MethodGet {
			t.Error("the server got a ", r.Method)
		}
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "file")
	text := fmt.Sprintf("{current-context: c, clusters: [{name: c, cluster: {server: %q}}], "+
		"contexts: [{name: c, context: {cluster: c}}]}", server.URL)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	release := Release{Chart: Chart{"templates/a.yaml": []byte(`Has "policy/v1" apiGroups: [metrics.k8s.io]`)}}
	g, err := openGateway(Cluster{Kubeconfig: kubeconfig.Choice{Path: file}}, release.mentions)
	require.NoError(t, err)
	t.Cleanup(g.close)
	return g
}

func ask(t *testing.T, method, url string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return resp.StatusCode
}

func TestAFailedRequestIsNeverTakenForAnAbsentAPI(t *testing.T) {
	for target, isOutage := range map[string]bool{
		"/apis/policy/v1?503":              true,
		"/apis/batch/v1?500":               true,
		"/apis/batch/v1?429":               true,
		"/api/v1?503":                      true,
		"/apis?401":                        true,
		"/apis/metrics.k8s.io/v1beta1?503": false,
		"/api/v1/secrets?403":              false,
		"/apis/absent/v1?404":              false,
	} {
		g := faultyGateway(t)
		ask(t, http.MethodGet, g.url+target)
		require.Equal(t, isOutage, problem.Is(g.failure(), problem.ClusterUnreachable), target)
	}
}

func TestTheGatewayOnlyReadsAndOnlyForHelm(t *testing.T) {
	g := faultyGateway(t)
	require.Equal(t, http.StatusOK, ask(t, http.MethodGet, g.url+"/api?200"))
	require.Equal(t, http.StatusForbidden, ask(t, http.MethodDelete, g.url+"/api?200"))
	require.Equal(t, http.StatusNotFound, ask(t, http.MethodGet, g.url[:strings.LastIndex(g.url, "/")]+"/api?200"))
}
