package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

// guide runs the commands of a page in order: those with sudo on a site's machine, and the others on a workstation.
type guide struct {
	*testFleet
	// steps are the blocks of commands that have not run yet, each with the output that the page shows.
	steps [][]string
	page  string
}

// guideStep is tutorialStep without the blocks inside a list, which set variables.
var guideStep = regexp.MustCompile("(?sm)^```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?")

func (f *testFleet) openGuide(name string) *guide {
	page := strings.ReplaceAll(contents(f, filepath.Join(testenv.Root(), "docs/guides", name)),
		"registry.example.com/fleet", f.registry.Host+"/"+f.name)
	g := &guide{testFleet: f, steps: guideStep.FindAllStringSubmatch(page, -1), page: page}
	f.Cleanup(func() { require.True(f, f.Failed() || len(g.steps) == 0, "%s has steps that did not run", name) })
	return g
}

// next takes the next step, whose commands must contain want.
func (g *guide) next(want string) (commands, shown string) {
	g.Helper()
	require.NotEmpty(g, g.steps)
	step := g.steps[0]
	g.steps = g.steps[1:]
	require.Contains(g, step[1], want)
	return step[1], step[2]
}

// onMachine returns the output of the next step.
func (g *guide) onMachine(site *box, want string) string {
	g.Helper()
	commands, _ := g.next(want)
	return site.sh(0, `sudo() { "$@"; }; cd /root; `+commands)
}

// onWorkstation repeats the next step until it succeeds with the output that the page shows, and contains text.
func (g *guide) onWorkstation(want, text string) (output string) {
	g.Helper()
	commands, shown := g.next(want)
	variables := regexp.MustCompile(`(?m)^ *(CHANNEL|REPORTS)=.*\n`).FindAllString(g.page, -1)
	try := func() error {
		cmd := exec.Command("bash", "-euc", strings.Join(variables, "")+commands)
		cmd.Dir = g.dir
		cmd.Env = []string{"HOME=" + g.dir, "PATH=" + filepath.Dir(binary) + ":" + testenv.Bin()}
		out, err := cmd.CombinedOutput()
		output = string(out)
		isAsShown := shown == "" || patternOf(shown).MatchString(withoutVaryingParts(output))
		if err != nil || !isAsShown || !strings.Contains(output, text) {
			return fmt.Errorf("%s\nexited with %d and printed:\n%s\nThe page shows:\n%s",
				commands, cmd.ProcessState.ExitCode(), output, shown)
		}
		return nil
	}
	if strings.HasPrefix(commands, "tender fleet") {
		g.eventually(try)
	} else {
		require.NoError(g, try())
	}
	return output
}

// runUserData does on a machine what cloud-init does with the page's write_files and runcmd.
func (g *guide) runUserData(site *box) {
	var userData struct {
		Files    []struct{ Path, Content, Permissions string } `json:"write_files"`
		Commands []string                                      `json:"runcmd"`
	}
	text := regexp.MustCompile("(?s)#cloud-config\n.*?\n```").FindString(g.page)
	require.NoError(g, yaml.UnmarshalStrict([]byte(strings.TrimSuffix(text, "```")), &userData))
	for _, file := range userData.Files {
		g.write("upload", strings.Replace(file.Content, "PUBLIC KEY\n", contents(g, g.path("cosign.pub")), 1))
		site.upload(g.path("upload"), file.Path)
	}
	require.NotEmpty(g, userData.Commands)
	site.sh(0, strings.Join(userData.Commands, "\n"))
}

// newMachine boots a machine that has tender and a kubeconfig, and the fleet's public keys in root's folder.
func (f *testFleet) newMachine() *box {
	site := newBox(f.TB, f.cluster, f.registry, "")
	m := testenv.NewMachine(f.TempDir())
	f.Cleanup(func() {
		if f.Failed() {
			journal, _ := m.Command("journalctl", "-u", "tender", "-n", "30").CombinedOutput()
			f.Log(string(journal))
		}
		require.NoError(f, m.Stop())
	})
	require.NoError(f, m.Boot())
	site.host = m
	require.NoError(f, m.Connect(f.cluster.Address()))
	require.NoError(f, m.Connect(f.registry.Host))
	site.uploadKubeconfig(site.user, "/etc/rancher/k3s/k3s.yaml")
	site.upload(binary, "/usr/local/bin/tender")
	site.upload(f.path("cosign.pub"), "/root/cosign.pub")
	site.upload(f.path("root.pub"), "/root/root.pub")
	return site
}

func newGuideFleet(t *testing.T) *testFleet {
	f := newTestFleet(t, cluster, registry)
	f.key = f.newKey("cosign")
	return f
}

func TestTheGuidesToASitesLife(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	f := newGuideFleet(t)
	f.release("1.8.0", `{apiVersion: v1, kind: Secret, metadata: {name: db},
  stringData: {pw: "${{ site.dbPassword }}", region: "${{ site.region | default 'south' }}"}}`)
	bundles := f.expand("bundles: [{name: pos, url: '$APP:1.8.0', namespace: $NS, createNamespace: true}]\n")
	writeChannel := func(encrypted string) {
		f.publishing(bundles + "sites: {shop-0421: {dbPassword: " + encrypted + "}}")
	}
	f.publish(bundles)

	t.Log("enroll")
	g := f.openGuide("enroll-with-cloud-init.md")
	old := f.newMachine()
	g.runUserData(old)
	g.onWorkstation("tender fleet", "shop-0421")
	g.onWorkstation("channel accept", "")
	f.write("db-password.txt", "first horse\n")
	writeChannel(g.onWorkstation("site encrypt", ""))
	g.onWorkstation("channel push", "")
	old.run(0, "sync")
	g.onWorkstation("tender fleet", "1 site: 1 ok")
	require.Equal(t, "first horse", f.password())
	require.Equal(t, "bm9ydGg=", f.value("Secret/$NS/db", "data", "region"))
	g.next("--no-start") // TestADiskImageSharesNoKeys runs it.

	t.Log("replace")
	g = f.openGuide("replace-a-machine.md")
	old.run(0, "uninstall")
	site := f.newMachine()
	g.next("sudo tender install\n") // It is for a config that was saved.
	g.onMachine(site, "tender install --channel")
	require.Regexp(t, fmt.Sprint("(?s)", policy.Refused, ".*", problem.DecryptionFailed), g.onMachine(site, "status"))
	require.Equal(t, "first horse", f.password())
	g.onMachine(site, "site-key")
	f.write("shop-0421.pub", site.sh(0, "cat /root/shop-0421.pub"))
	f.awaitCondition("shop-0421", "forged", "--channel", f.channel, "--key", "cosign.pub")
	g.onWorkstation("channel accept", "")
	g.onWorkstation("--dry-run", "")
	f.write("db-password.txt", "second horse\n")
	writeChannel(g.onWorkstation("site encrypt", ""))
	g.onWorkstation("channel push", "")
	site.run(0, "sync")
	g.onWorkstation("tender fleet", "")
	require.Equal(t, "second horse", f.password())

	t.Log("retire")
	g = f.openGuide("retire-a-site.md")
	g.next("CHANNEL=")
	g.onMachine(site, "uninstall")
	f.publishing(bundles)
	g.onWorkstation("channel push", "")
	g.onWorkstation("crane delete", "")
	g.onWorkstation("--forget", "")
	require.NotContains(t, g.onWorkstation("tender fleet", ""), "shop-0421")
}

// setSerial covers the firmware's files inside a test's machine.
func (b *box) setSerial(serial string) {
	b.sh(0, fmt.Sprintf(`test -e /sys/class/covered || mount -t tmpfs tmpfs /sys/class
		mkdir -p /sys/class/dmi/id /sys/class/covered; echo %q >/sys/class/dmi/id/product_serial`, serial))
}

func TestADiskImageSharesNoKeys(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	f := newGuideFleet(t)
	f.publish("bundles: []")
	site := f.newMachine()
	g := f.openGuide("enroll-with-cloud-init.md")
	g.steps = g.steps[len(g.steps)-1:]
	site.setSerial("To be filled by O.E.M.")
	keys := func() string { return site.sh(0, "cd /var/lib/tender; cat site.pub; sha256sum site.agekey") }
	boot := func(serial string) {
		site.sh(0, "systemctl stop tender")
		site.setSerial(serial)
		site.sh(0, "systemctl start tender")
	}

	t.Log("a dry run changes nothing, and an image has no keys")
	require.Contains(t, site.run(0, "install", "--dry-run", "--site", "a", "--channel", f.channel,
		"--key", "/root/cosign.pub"), "Would enable")
	site.sh(0, `test ! -e /etc/tender; test -z "$(find /etc/systemd -name 'tender*')"`)
	g.onMachine(site, "--no-start")
	require.Contains(t, site.run(2, "install"), "placeholder")
	site.sh(1, "systemctl start tender")
	require.Empty(t, site.sh(0, "systemctl stop tender; ls -A /var/lib/tender"))

	t.Log("the first boot")
	boot("PF2 ABC12")
	require.Equal(t, "shop-pf2-abc12", site.site().Site)
	original := keys()
	require.NotEmpty(t, f.awaitCondition("shop-pf2-abc12", "ok").Recipient)

	t.Log("a clone of the running disk gets new keys")
	boot("PF2XYZ99")
	require.Equal(t, "shop-pf2xyz99", site.site().Site)
	clone := keys()
	for line := range strings.Lines(original) {
		require.True(t, strings.HasPrefix(line, "-----") || !strings.Contains(clone, strings.TrimSpace(line)), line)
	}
	site.sh(0, "test -e /var/lib/tender/cloned-keys-*/site.agekey")

	t.Log("a rename, a moved disk and a restored backup do not")
	site.run(0, "install", "--site", "renamed")
	boot("PF2MOVED1")
	require.Equal(t, clone, keys())
	site.sh(0, `systemctl stop tender; cp -a /var/lib/tender /root/backup; rm -r /var/lib/tender
		cp -a /root/backup /var/lib/tender; sed -i s/renamed/restored/ /etc/tender/config.yaml`)
	boot("PF2NEW777")
	require.Equal(t, "restored", site.site().Site)
	require.Equal(t, clone, keys())
}

func TestAStaticPodWaitsForItsName(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	c := ownCluster(t)
	b := newBox(t, c, registry, "")
	b.push("1", configMap("a", "${{ site.name }} ${{ site.region }}"))
	b.write("site.env", "region=north\n")
	b.host = &withTender{ownNode(t, c, registry), upgrade(t, "linux_"+runtime.GOARCH)}
	b.uploadKubeconfig(b.user, "/etc/kubernetes/admin.conf")
	b.sh(0, "ctr -n k8s.io images import "+upgrade(t, "image.tar"))
	b.run(0, "install", "--url", b.url, "--key", publicKey, "--namespace", b.name, "--var-file", b.path("site.env"),
		"--static-pod", "/etc/kubernetes/manifests", "--site-from", "/etc/tender/site-name", "--no-start")

	b.awaitOutput("cat /var/log/pods/kube-system_tender*/*/*", "/etc/tender/site-name")
	require.Empty(t, b.sh(0, "ls -A /var/lib/tender"))
	b.sh(0, "echo ship-7 >/etc/tender/site-name")
	b.awaitObject("ConfigMap/$NS/a", true)
	require.Equal(t, "ship-7 north", b.value("ConfigMap/$NS/a", "data", "v"))
	require.Equal(t, status.Running, b.site().Daemon)
	b.sh(0, "test -e /var/lib/tender/site.agekey")
}
