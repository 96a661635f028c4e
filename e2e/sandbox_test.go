package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/testenv"
)

// levels returns the levels of doctor's findings for one check, and all of its output.
func (b *box) levels(check doctor.Check) (levels []doctor.Level, out string) {
	b.Helper()
	text, _ := b.command("doctor", "-o", "json").Output() // the test checks the levels instead
	var report doctor.Report
	require.NoError(b, json.Unmarshal(text, &report), "%s", text)
	for _, f := range report.Findings {
		if f.Check == check {
			levels = append(levels, f.Level)
		}
	}
	return levels, string(text)
}

func (b *box) script(path, lines string) {
	b.Helper()
	b.write("script", "#!/bin/sh -e\n"+lines+"\n")
	b.upload(b.path("script"), path)
}

// doctorUnderSystemd gives the box programs that work in root's shell, and not in the service.
func doctorUnderSystemd(c *testenv.Cluster) func(onNode) {
	return func(n onNode) {
		n.pushFiles("1", chart("app", "1.0.0", files{"templates/a.yaml": configMap("a", "1")}))
		m := testenv.NewMachine(n.TempDir())
		n.Cleanup(func() { require.NoError(n, m.Stop()) })
		require.NoError(n, m.Boot())
		n.host = m
		require.NoError(n, m.Connect(c.Address()))
		require.NoError(n, m.Connect(registry.Host))
		n.uploadKubeconfig(n.user, "/etc/rancher/k3s/k3s.yaml")
		n.upload(released(n, "linux_"+runtime.GOARCH), "/usr/local/bin/tender")
		n.upload(publicKey, "/root/cosign.pub")
		n.upload(testenv.NeedProgram(n, "helm"), "/snap/helm/current/helm")
		// Like snap-confine, it needs a mount namespace.
		n.script("/usr/bin/snap", `exec unshare --mount /snap/helm/current/helm "$@"`)
		n.sh(0, "mkdir /snap/bin; ln -s /usr/bin/snap /snap/bin/helm; /snap/bin/helm version")

		// The service makes the checks itself while it runs. When it is down, a copy of its sandbox does.
		expect := func(words string, want ...doctor.Level) {
			n.Helper()
			for _, verb := range []string{"restart", "stop"} {
				n.sh(0, "systemctl daemon-reload; systemctl "+verb+" tender")
				levels, out := n.levels(doctor.Programs)
				require.Equal(n, want, levels, "after %s: %s", verb, out)
				require.Contains(n, out, words)
				require.NotContains(n, out, "hunter2")
			}
		}
		out := n.run(0, "install", "--url", n.url, "--key", "/root/cosign.pub", "--namespace", n.name)
		require.Regexp(n, "Warning: .*"+n.name+".*/snap/bin/helm is a snap.*push --render", out)
		expect("/snap/bin/helm is a snap", doctor.Error)
		n.sh(0, "echo PATH=/usr/local/bin:/usr/bin:/snap/bin >/etc/default/tender")
		expect("/snap/bin/helm is a snap", doctor.Error)
		n.sh(0, "ln -s /snap/helm/current/helm /usr/local/bin/helm")
		expect("/usr/local/bin/helm", doctor.OK)

		n.Log("a credential helper that writes, as gcloud's does")
		n.script("/usr/local/bin/docker-credential-gcloud",
			`echo '{"Username": "shop", "Secret": "hunter2"}'; date >/root/.config/gcloud/log`)
		n.sh(0, fmt.Sprintf(`mkdir -p /root/.docker /root/.config/gcloud; docker-credential-gcloud get
			echo '{"credHelpers": {%q: "gcloud"}}' >/root/.docker/config.json`, registry.Host))
		expect("ReadWritePaths=/root/.config/gcloud", doctor.OK, doctor.Warning)
		n.sh(0, `mkdir /etc/systemd/system/tender.service.d; cd /etc/systemd/system/tender.service.d
			printf '[Service]\nReadWritePaths=%%h/.config/gcloud\n' >override.conf`)
		expect("docker-credential-gcloud", doctor.OK, doctor.OK)

		n.Log("a git that is only on the shell's PATH")
		n.script("/usr/local/sbin/git", "echo git version 2.39.5")
		n.sh(0, `git; echo "  - {name: other, url: 'git+file:///srv/other.git#main'}" >>/etc/tender/config.yaml`)
		expect("git is not on", doctor.OK, doctor.Error, doctor.OK)

		n.Log("a doctor in /tmp, which the sandbox hides")
		require.Contains(n, n.sh(1, "cp /usr/local/bin/tender /tmp; /tmp/tender doctor"), "git is not on")
		require.Empty(n, n.sh(0, "systemctl list-units --all --no-legend 'run-*.service'"))
	}
}

func TestDoctorTriesHelm(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	require.NoError(t, os.Mkdir(b.path("bin"), 0o700))
	expect := func(want ...doctor.Level) {
		t.Helper()
		levels, out := b.levels(doctor.Programs)
		require.Equal(t, want, levels, out)
	}
	b.push("1", configMap("a", "1"))
	b.run(0, "run", "--once")
	expect()
	require.NoError(t, os.WriteFile(b.path("bin/helm"), []byte("#!/bin/sh\necho v3.12.3"), 0o700))
	expect(doctor.Warning)

	b.pushFiles("2", chart("app", "1.0.0", files{"templates/a.yaml": configMap("a", "2")}))
	b.run(1, "run", "--once")
	expect(doctor.Error)
	require.NoError(t, os.Remove(b.path("bin/helm")))
	expect(doctor.Error)
	require.NoError(t, os.Symlink(testenv.NeedProgram(t, "helm"), b.path("bin/helm")))
	expect(doctor.OK)
}

// MicroK8s starts its API server like this, until RBAC is turned on.
func TestDoctorWarnsOfAnAccountThatConfinesNothing(t *testing.T) {
	t.Parallel()
	c, err := testenv.StartCluster(t.TempDir(), "--authorization-mode=AlwaysAllow")
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	b := newBox(t, c, registry, "")
	for settings, want := range map[string]doctor.Level{"": doctor.OK, "serviceAccount: deployer": doctor.Warning} {
		b.configure(settings)
		levels, out := b.levels(doctor.Rights)
		require.Equal(t, []doctor.Level{want}, levels, out)
	}
	b.configure("serviceAccount: deployer")
	b.requireFinding(1, doctor.Rights, "microk8s enable rbac")
}
