package prefetch

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestEachProgramWaits(t *testing.T) {
	testenv.Need(t, testenv.Tool("qemu-aarch64", "qemu-arm"))
	for architecture, c := range map[string]struct{ emulator, call string }{
		"amd64": {},
		"arm64": {"qemu-aarch64", "ppoll("},
		"arm":   {"qemu-arm", "pause("},
	} {
		if c.emulator == "" && architecture != runtime.GOARCH {
			continue
		}
		path := filepath.Join(t.TempDir(), "wait")
		require.NoError(t, os.WriteFile(path, programs[architecture], 0o700))
		cmd := exec.Command(path)
		if c.emulator != "" {
			emulator, err := testenv.Program(c.emulator)
			require.NoError(t, err)
			cmd = exec.Command(emulator, "-strace", path)
		}
		process, err := testenv.Start(cmd, path+".log")
		require.NoError(t, err)
		err = testenv.Until(t.Context(), time.Minute, func() error {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID()))
			calls := process.Log()
			isAsleep := strings.Contains(string(stat), ") S ")
			if !isAsleep || !strings.Contains(calls, c.call) || strings.Contains(calls, " = ") {
				return fmt.Errorf("%s is not asleep in its one call: %s%s", architecture, stat, calls)
			}
			return nil
		})
		process.Stop(os.Kill)
		require.NoError(t, err)
	}
}

func usesOf(t *testing.T, specs ...string) (all Uses) {
	for _, spec := range specs {
		_, uses, err := images.Find([]byte(`{"apiVersion": "v1", "kind": "Pod", "spec": `+spec+`}`), "shop", nil)
		require.NoError(t, err)
		for _, use := range uses {
			all.Add("shop", use)
		}
	}
	return all
}

// podSpec is what the tests read of a DaemonSet's pod.
type podSpec struct {
	Containers       []struct{ Image, ImagePullPolicy string }
	ImagePullSecrets []SecretRef
	HostNetwork      bool
	SecurityContext  struct{ RunAsUser, RunAsGroup int64 }
}

func specOf(t *testing.T, k DaemonSet) podSpec {
	var set struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	require.NoError(t, json.Unmarshal(k.Manifest(Settings{MayPull: true}).Body, &set))
	return set.Spec.Template.Spec
}

func daemonSetOf(g *Group) DaemonSet { return g.DaemonSets("site", "pos", []string{"amd64"})[0] }

func TestImagesShareADaemonSetWhereTheyCan(t *testing.T) {
	groups := usesOf(t,
		`{"containers": [{"image": "a"}, {"image": "local", "imagePullPolicy": "Never"}],
		  "nodeSelector": {"kubernetes.io/os": "linux"}, "serviceAccountName": "app"}`,
		`{"containers": [{"image": "a", "imagePullPolicy": "Never"}],
		  "tolerations": [{"operator": "Exists", "tolerationSeconds": 5}]}`,
		`{"containers": [{"image": "gpu"}], "nodeSelector": {"kubernetes.io/arch": "arm64"}}`,
		`{"containers": [{"image": "windows"}], "nodeSelector": {"kubernetes.io/os": "windows"}}`).Groups(nil)
	require.Len(t, groups, 2)
	confined := groups[0]
	shared := groups[1]
	require.Equal(t, map[string]bool{"a": false, "local": true}, shared.Images)
	require.Len(t, shared.DaemonSets("site", "pos", []string{"amd64", "arm64"}), 2)
	require.Len(t, confined.DaemonSets("site", "pos", []string{"amd64", "arm64"}), 1)

	k := daemonSetOf(shared)
	// With other names, an upgrade would replace every DaemonSet.
	require.Equal(t, "tender-images-pos-51fe5ed4ba", k.Name)
	require.Equal(t, "[{a IfNotPresent} {local Never}]", fmt.Sprint(specOf(t, k).Containers))
	private := usesOf(t, `{"containers": [{"image": "a"}], "imagePullSecrets": [{"name": "pull"}]}`).Groups(nil)
	require.Equal(t, "tender-images-pos-a2267ee155", daemonSetOf(private[0]).Name)
}

func TestADaemonSetPullsWithTheSecretsOfItsPodsAlone(t *testing.T) {
	uses := usesOf(t,
		`{"containers": [{"image": "own"}], "imagePullSecrets": [{"name": "b"}, {"name": "a"}],
		  "serviceAccountName": "c"}`,
		`{"containers": [{"image": "of-account"}], "serviceAccountName": "ab"}`,
		`{"containers": [{"image": "other"}], "imagePullSecrets": [{"name": "a"}]}`,
		`{"containers": [{"image": "public"}], "serviceAccountName": "plain"}`,
		`{"containers": [{"image": "of-default"}]}`)
	require.ElementsMatch(t, []Account{{"shop", "ab"}, {"shop", "plain"}, {"shop", "default"}}, uses.Accounts())
	for name, c := range map[string]struct {
		ofDefault []string
		want      map[string]string
	}{
		"the default account has no secret": {nil, map[string]string{
			"[of-account own]": "[a b] []", "[other]": "[a] []", "[of-default public]": "[] []",
		}},
		"the default account has one": {[]string{"a"}, map[string]string{
			"[of-account own]": "[a b] []", "[of-default other]": "[a] []", "[public]": "[] [{}]",
		}},
	} {
		got := map[string]string{}
		ofAccounts := map[Account][]string{{"shop", "ab"}: {"a", "b"}, {"shop", "default"}: c.ofDefault}
		for _, g := range uses.Groups(ofAccounts) {
			names := slices.Sorted(maps.Keys(g.Images))
			got[fmt.Sprint(names)] = fmt.Sprint(g.Secrets, specOf(t, daemonSetOf(g)).ImagePullSecrets)
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestWhosePullsAPodMayUse(t *testing.T) {
	group := func(namespace string, secrets ...string) *Group {
		return &Group{placement: placement{Namespace: namespace}, Secrets: secrets}
	}
	require.True(t, group("shop", "a").MayUsePullsOf(group("shop", "a")))
	require.True(t, group("shop", "a").MayUsePullsOf(group("other")))
	require.False(t, group("shop").MayUsePullsOf(group("shop", "a")))
	require.False(t, group("shop", "a").MayUsePullsOf(group("shop", "a", "b")))
	require.False(t, group("shop", "a").MayUsePullsOf(group("other", "a")))
}

func TestADaemonSetRunsWithinItsNamespacesRange(t *testing.T) {
	k := daemonSetOf(usesOf(t, `{"containers": [{"image": "a"}], "hostNetwork": true}`).Groups(nil)[0])
	for annotation, want := range map[string]string{
		"1000650000/10000": "{1000650000 0} false", "1000650000-1000659999": "{1000650000 0} false",
		"": "{65534 65534} true", "0/10": "{65534 65534} true",
		"-5/10": "{65534 65534} true", "x": "{65534 65534} true",
	} {
		k.User = UserIn(fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, uidRange, annotation))
		spec := specOf(t, k)
		require.Equal(t, want, fmt.Sprint(spec.SecurityContext, spec.HostNetwork), annotation)
	}
}
