package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

// host is a machine or a node to install on.
type host interface {
	Command(args ...string) *exec.Cmd
	Path(path string) string
}

func (b *box) sh(code int, line string) string {
	b.Helper()
	return strings.TrimSpace(exitsWith(b, code, b.host.Command("sh", "-ec", line)))
}

func (b *box) awaitOutput(line, want string) {
	b.Helper()
	b.eventually(func() error {
		out, _ := b.host.Command("sh", "-c", line).CombinedOutput()
		return is(fmt.Sprintf("%q in %q", want, out), strings.Contains(string(out), want), true)
	})
}

// upload replaces a file by a rename, and lets only root read it.
func (b *box) upload(from, to string) {
	b.Helper()
	to = b.host.Path(to)
	require.NoError(b, os.MkdirAll(filepath.Dir(to), 0o700))
	require.NoError(b, os.WriteFile(to+".new", []byte(contents(b, from)), 0o700))
	require.NoError(b, os.Rename(to+".new", to))
}

func (b *box) uploadKubeconfig(user testenv.User, to string) {
	b.Helper()
	path, err := user.Kubeconfig()
	require.NoError(b, err)
	b.upload(path, to)
}

// pod returns the UID of the one pod that runs.
func (n onNode) pod() string {
	n.Helper()
	pods, err := n.objects.List(n.Context(), "Pod", n.name)
	require.NoError(n, err)
	require.Len(n, pods, 1)
	require.Nil(n, pods[0].GetDeletionTimestamp())
	require.Equal(n, "Running", n.value("Pod/$NS/"+pods[0].GetName(), "status", "phase"))
	return string(pods[0].GetUID())
}

// runsAChart publishes documents as a chart, which also reads the cluster.
func (n onNode) runsAChart(version string, documents ...string) {
	n.Helper()
	const seen = `{apiVersion: v1, kind: ConfigMap, metadata: {name: seen},
  data: {v: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "a").data.v }}"}}`
	n.pushFiles(version, chart("app", "1.0.0",
		files{"templates/all.yaml": strings.Join(append(documents, seen), "\n---\n")}))
	n.run(0, "sync")
	require.Equal(n, version, n.value("ConfigMap/$NS/seen", "data", "v"))
}

func underSystemd(c *testenv.Cluster) func(onNode) {
	return func(n onNode) {
		const property = "systemctl show tender --value --property="
		private, err := testenv.StartRegistry(n.TempDir(),
			testenv.RegistryOptions{Username: "shop", Password: "correct-horse"})
		require.NoError(n, err)
		n.Cleanup(private.Stop)
		n.url = "oci://" + private.Host + "/" + n.name + ":stable"
		shell(n, n.dir, `HOME=$PWD "$1" auth login "$2" -u shop -p correct-horse`, testenv.NeedProgram(n, "crane"),
			private.Host)
		n.push("1", n.app(forever), configMap("a", "1"))
		deb := released(n, runtime.GOARCH+".deb")

		m := testenv.NewMachine(n.TempDir())
		n.Cleanup(func() {
			if n.Failed() {
				journal, _ := m.Command("journalctl", "-u", "tender", "-n", "60").CombinedOutput()
				n.Log(string(journal))
			}
			require.NoError(n, m.Stop())
		})
		require.NoError(n, m.Boot())
		n.host = m
		require.NoError(n, m.Connect(c.Address()))
		require.NoError(n, m.Connect(private.Host))
		n.uploadKubeconfig(n.user, "/etc/rancher/k3s/k3s.yaml")
		n.upload(deb, "/root/tender.deb")
		n.upload(publicKey, "/root/cosign.pub")

		n.Log("install")
		require.Contains(n, n.sh(0, "dpkg -i /root/tender.deb"), "tender install --url")
		n.sh(0, "systemd-analyze verify --recursive-errors=no /lib/systemd/system/tender.service; "+
			"systemd-analyze security --threshold=25 tender.service")
		n.sh(0, "install -D -m 600 /dev/null /etc/credstore/tender.registry-password; "+
			"echo correct-horse >/etc/credstore/tender.registry-password")
		install := []string{
			"install", "--url", n.url, "--key", "/root/cosign.pub", "--site", "shop-0421", "--namespace", n.name,
			"--username", "shop", "--password-file", "$CREDENTIALS_DIRECTORY/registry-password",
		}
		require.Regexp(n, `(?s)k3s\.yaml \(k3s\).*Site shop-0421, daemon running.*Synced +Healthy`,
			n.run(0, install...))
		n.awaitOutput(property+"StatusText", n.name+" Synced at 1, Healthy")
		require.Contains(n, n.run(0, "doctor"), "Errors: 0. Warnings: 0.")
		require.Contains(n, n.sh(1, "setpriv --reuid=65534 tender hold --for 1h"), "no permission")
		workload, pid := n.pod(), n.sh(0, property+"MainPID")

		n.Log("reload")
		n.sh(0, `echo "    interval: 500ms" >>/etc/tender/config.yaml; systemctl reload tender`)
		n.push("2", n.app(forever), configMap("a", "2"))
		n.await(policy.Synced, "2")
		n.sh(1, `echo "    intervall: 1s" >>/etc/tender/config.yaml; systemctl reload tender`)
		n.awaitOutput("journalctl -u tender -p err..err -o cat", `did you mean \"interval\"`)
		n.sh(0, `sed -i "/intervall/c stateDir: /srv/other" /etc/tender/config.yaml`)
		require.Contains(n, n.run(2, "reload"), "stateDir cannot change")
		require.Contains(n, n.run(1, "install"), "the state is in /var/lib/tender")
		n.sh(0, `sed -i "/stateDir/d; s/registry-password/registry-key/" /etc/tender/config.yaml`)
		require.Contains(n, n.run(2, "reload"), "systemd has not loaded the credential")
		n.sh(0, `sed -i s/registry-key/registry-password/ /etc/tender/config.yaml`)
		require.Contains(n, n.run(1, append(install, "--config", "/etc/other/config.yaml")...),
			"a different config file")
		require.NotContains(n, n.sh(0, "journalctl -u tender -p notice -o cat"), "level=INFO")
		require.Contains(n, n.run(0, install...), "Kept /etc/tender/config.yaml")
		require.Equal(n, pid, n.sh(0, property+"MainPID"))
		n.run(0, "doctor", "--support", "/root/support.tar.gz")
		require.Contains(n, n.sh(0, "tar -xOf /root/support.tar.gz tender-support/journal.txt"), "msg=applied")

		n.Log("a chart, within the unit's confinement and with its credentials")
		n.upload(testenv.NeedProgram(n, "helm"), "/usr/local/bin/helm")
		n.sh(0, "rm /var/lib/tender/seal.key; echo sealed-with-this >/etc/credstore/tender.seal-key; "+
			"systemctl restart tender")
		n.runsAChart("2", n.app(forever), configMap("a", "2"))
		n.sh(1, "test -e /var/lib/tender/seal.key")

		n.Log("an import, from a folder that the unit does not see")
		n.host = nil
		n.push("2.1", n.app(forever), configMap("a", "2"))
		n.run(0, "export", n.url, "--file", "update.tar")
		n.host = m
		n.upload(n.path("update.tar"), "/tmp/update.tar")
		require.Regexp(n, `Synced +Healthy +2.1`, n.run(0, "import", "/tmp/update.tar"))
		n.push("2", n.app(forever), configMap("a", "2"))
		n.await(policy.Synced, "2")

		n.Log("watchdog")
		n.sh(0, `mkdir /etc/systemd/system/tender.service.d
			printf '[Service]\nWatchdogSec=6s\nRestartSec=0\n' >/etc/systemd/system/tender.service.d/quick.conf
			systemctl daemon-reload; systemctl restart tender`)
		fed := map[string]bool{}
		n.eventually(func() error {
			fed[n.sh(0, property+"WatchdogTimestampMonotonic")] = true
			return is("fed for longer than its limit", len(fed) > 4, true)
		})
		require.Equal(n, "0", n.sh(0, property+"NRestarts"))
		n.sh(0, "kill -STOP $("+property+"MainPID)")
		n.awaitOutput("systemctl show tender -p NRestarts -p SubState", "NRestarts=1\nSubState=running")
		require.Contains(n, n.sh(0, "journalctl -u tender"), "Watchdog timeout")
		n.sh(0, "rm -r /etc/systemd/system/tender.service.d")

		n.Log("upgrade")
		before := n.runs()
		n.upload(upgrade(n, runtime.GOARCH+".deb"), "/root/tender.deb")
		n.sh(0, "dpkg -i /root/tender.deb")
		require.Contains(n, n.run(0, "doctor"), "running, version v1.1.0")
		n.run(0, "sync")
		require.Equal(n, before, n.runs())

		n.Log("reboot with no network, then with the API server alone")
		require.NoError(n, m.Stop())
		require.NoError(n, n.objects.Delete(n.Context(), n.expand("ConfigMap/$NS/a")))
		require.NoError(n, m.Boot())
		require.Equal(n, "active", n.sh(0, "systemctl is-active tender"))
		n.awaitProblem(problem.ClusterUnreachable)
		require.NoError(n, m.Connect(c.Address()))
		n.awaitObject("ConfigMap/$NS/a", true)
		n.awaitOutput(property+"StatusText", "Synced at 2, Healthy (SourceUnreachable)")
		require.Equal(n, "0", n.sh(0, property+"NRestarts"))

		n.Log("remove, install again, and purge")
		n.sh(0, "dpkg --remove tender; test inactive = $(systemctl is-active tender); dpkg -i /root/tender.deb; "+
			"systemctl is-active tender")
		n.sh(0, "dpkg --purge tender; test ! -e /usr/bin/tender; test -z \"$(find /etc/systemd -name 'tender*')\"")
		require.Equal(n, "inactive", n.sh(3, "systemctl is-active tender"))
		require.Equal(n, workload, n.pod())

		n.Log("a bare binary takes up the state, moved elsewhere")
		n.upload(binary, "/root/go/bin/tender")
		n.sh(0, `mv /var/lib/tender "/srv/my 100% state"; `+
			`echo "stateDir: /srv/my 100% state" >>/etc/tender/config.yaml`)
		require.Regexp(n, `Synced +Healthy +2`, n.sh(0, "/root/go/bin/tender install && rm /root/go/bin/tender"))
		n.run(0, "uninstall")
		n.sh(0, "test -z \"$(find /etc/systemd -name 'tender*')\"")
		require.Equal(n, status.Stopped, n.site().Daemon)
		require.Equal(n, workload, n.pod())
	}
}

// withTender is a node, with a release on its PATH.
type withTender struct {
	*testenv.Node
	program string
}

func (w *withTender) Command(args ...string) *exec.Cmd {
	if args[0] == "tender" {
		args[0] = w.program
	}
	return w.Node.Command(args...)
}

func asAStaticPod(c *testenv.Cluster, node *testenv.Node) func(onNode) {
	return func(n onNode) {
		const mirror, manifest = "Pod/kube-system/tender-node", "/etc/kubernetes/manifests/tender.yaml"
		host := &withTender{node, released(n, "linux_"+runtime.GOARCH)}
		n.host = host
		n.Cleanup(func() {
			if n.Failed() {
				log, _ := node.Command("sh", "-c", "tail -n 40 /var/log/pods/kube-system_tender*/*/*").CombinedOutput()
				n.Log(string(log), n.value(mirror, "status"))
			}
		})
		container := func() string {
			return n.sh(0, `ctr -n k8s.io containers list -q 'labels."io.kubernetes.container.name"==tender' |
				grep -Fx "$(ctr -n k8s.io tasks list -q)"`)
		}
		home := "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, annotations: {tender/prune: enabled}}}"
		n.push("1", configMap("a", "1"), home)
		n.uploadKubeconfig(n.user, "/etc/kubernetes/admin.conf")
		n.sh(0, "ctr -n k8s.io images import "+released(n, "image.tar"))
		out := n.run(0, "install", "--url", n.url, "--key", publicKey, "--site", "ship-7", "--namespace", n.name,
			"--static-pod", filepath.Dir(manifest))
		require.Regexp(n, `(?s)admin\.conf \(kubeadm\).*daemon running.*Synced +Healthy`, out)
		n.eventually(func() error {
			return is("ready", strings.Contains(n.value(mirror, "status", "containerStatuses"), "ready:true"), true)
		})
		require.Contains(n, n.run(0, "doctor"), "Errors: 0. Warnings: 0.")
		require.Regexp(n, `(?m)^\S+ / \S+ ro,`,
			n.sh(0, "cat /proc/$(ctr -n k8s.io tasks list | awk '/^"+container()+"/ {print $2}')/mounts"))

		n.Log("it reads a renewed kubeconfig, and does not prune its own Namespace")
		renewed := c.NewAgent()
		n.uploadKubeconfig(renewed, "/etc/kubernetes/admin.conf")
		n.user = renewed
		n.push("2", configMap("a", "2"))
		n.run(0, "sync")
		require.Positive(n, n.writes())
		require.Equal(n, "Active", n.value("Namespace/kube-system", "status", "phase"))

		n.Log("an import with an image, though the pod sees neither the file nor containerd")
		digest := n.pushImage(registry.Host+"/"+n.name+"/tool:1", testenv.Image{Text: n.name})
		n.pushWith([]string{"--version", "2", "--pin-images"}, configMap("a", "2"),
			cronJob("nightly", registry.Host+"/$NS/tool:1"))
		n.run(0, "export", n.url, "--file", n.path("update.tar"), "--images")
		require.Regexp(n, `tool:1@\w+ +- +imported`, n.run(0, "import", n.path("update.tar")))
		require.Contains(n, n.sh(0, "ctr -n k8s.io images list -q"), "/tool@"+digest)
		require.NotContains(n, n.sh(0, "cat "+manifest), "snapshotter", "the pod sees no container's files")

		n.Log("it comes back with its state")
		before, killed := n.runs(), container()
		n.run(0, "hold", "--for", "1h")
		n.sh(0, "ctr -n k8s.io tasks kill -s KILL "+killed)
		n.eventually(func() error {
			return is("restarted", strings.Contains(n.value(mirror, "status", "containerStatuses"), "restartCount:1"),
				true)
		})
		n.eventually(func() error { return is("the daemon", n.site().Daemon, status.Running) })
		require.NotNil(n, n.await(policy.Synced, "2").Hold)
		require.Equal(n, before, n.runs())

		n.Log("install and doctor say that a chart needs the other image, which then renders it")
		n.run(0, "resume")
		n.pushFiles("2", chart("app", "1.0.0",
			files{"templates/a.yaml": configMap("a", "2"), "templates/b.yaml": configMap("b", "chart")}))
		require.Regexp(n, `Warning: .*`+n.name+`.*tender-helm.*--with-helm`, n.run(0, "install"))
		n.requireFinding(1, doctor.Programs, "--with-helm")
		n.sh(0, "ctr -n k8s.io images import "+released(n, "image-helm.tar"))
		require.NotContains(n, n.run(0, "install", "--with-helm"), "Warning")
		require.Equal(n, "chart", n.value("ConfigMap/$NS/b", "data", "v"))
		n.runsAChart("2", configMap("a", "2"))
		n.requireFinding(0, doctor.Programs, "/opt/tender/helm")

		n.Log("an upgrade keeps the choice of image and edits, and the host's helm and git can be mounted")
		host.program = upgrade(n, "linux_"+runtime.GOARCH)
		require.Regexp(n, `(?s)previous manifest was restored.*tender-helm:1.1.0 is not on this node.*image-helm.tar`,
			n.run(1, "install"))
		n.eventually(func() error { return is("the daemon", n.site().Daemon, status.Running) })
		n.sh(0, "mount -t tmpfs tmpfs /usr/local/bin; cp "+testenv.NeedProgram(n, "helm")+" /usr/local/bin")
		n.sh(0, "sed -i 's/768Mi/500Mi/' "+manifest+"; ctr -n k8s.io images import "+upgrade(n, "image.tar"))
		n.run(0, "install", "--with-helm=false", "--mount", "/usr/local/bin/helm")
		n.runsAChart("2", configMap("a", "2"), configMap("b", "mounted"))
		require.Equal(n, "mounted", n.value("ConfigMap/$NS/b", "data", "v"))
		n.run(0, "install", "--mount", "/usr", "--mount", "/lib", "--mount", "/lib64")
		require.Contains(n, n.run(0, "doctor"), "running, version v1.1.0")
		require.Contains(n, n.sh(0, "cat "+manifest), "500Mi")
		require.Contains(n, n.sh(0, "ctr -n k8s.io tasks exec --exec-id git "+container()+" git --version"),
			"git version")

		n.run(0, "uninstall")
		require.Equal(n, status.Stopped, n.site().Daemon)
		n.awaitObject(mirror, false)
		require.Equal(n, "2", n.value("ConfigMap/$NS/a", "data", "v"))
	}
}
