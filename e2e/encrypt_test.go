package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

const secretWithValue = `{apiVersion: v1, kind: Secret, metadata: {name: db},
  stringData: {pw: "${{ site.pw | default 'changeme' }}"}}`

func (f *testFleet) tryEncrypt(code int, site, value string, flags ...string) string {
	f.Helper()
	args := []string{"site", "encrypt", site, "--channel", f.channel, "--trusted", f.key + ".pub"}
	cmd := f.command(append(args, flags...)...)
	cmd.Stdin = strings.NewReader(value + "\n")
	return strings.TrimSpace(exitsWith(f, code, cmd))
}

func (f *testFleet) encrypt(site, value string) string {
	f.Helper()
	return f.tryEncrypt(0, site, value)
}

func (b *box) password() string {
	decoded, err := base64.StdEncoding.DecodeString(b.value("Secret/$NS/db", "data", "pw"))
	require.NoError(b, err)
	return string(decoded)
}

func bundleNamed(t testing.TB, site status.Site, name string) status.Bundle {
	for _, b := range site.Bundles {
		if b.Name == name {
			return b
		}
	}
	require.Fail(t, "the site has no bundle "+name)
	return status.Bundle{}
}

func TestAValueIsEncryptedForOneMachine(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	one, two := f.newSite("", ""), f.newSite("", "")
	pos := f.release("1", secretWithValue)
	menus := map[string]string{
		"1": f.release("menu-1", configMap("menu", "1")), "2": f.release("menu-2", configMap("menu", "2")),
	}
	publishing := func(first, second, menu string, flags ...string) *exec.Cmd {
		const text = "sites: {%s: {pw: %s}, %s: {pw: %s}}\n" +
			"bundles: [{name: pos, url: %q}, {name: menu, signedName: pos, url: %q}]"
		return f.publishing(fmt.Sprintf(text, one.name, first, two.name, second, pos, menus[menu]), flags...)
	}
	exitsWith(f, 0, publishing("clear", "clear", "1"))
	one.once(0)
	two.once(0)

	t.Log("only an enrolled site gets a value")
	f.tryEncrypt(1, one.name, "x")
	f.runChannel(0, "accept", one.name)
	require.Contains(t, f.tryEncrypt(1, two.name, "x"), "unenrolled")
	f.runChannel(0, "accept", two.name)
	f.tryEncrypt(1, "no-such-site", "x")
	f.tryEncrypt(2, one.name, "")
	require.NotContains(t, f.tryEncrypt(2, one.name, "x", "hunter2"), "hunter2")

	first, second := f.encrypt(one.name, "first\nhorse"), f.encrypt(two.name, "second horse")
	require.NotContains(t, first, "\n")
	require.NotContains(t, exitsWith(f, 0, publishing(first, second, "1")), "Warning")
	one.once(0)
	two.once(0)
	require.Equal(t, "first\nhorse", one.password())
	require.Equal(t, "second horse", two.password())

	t.Log("a new value is an update of one bundle at one site")
	first = f.encrypt(one.name, "third horse")
	exitsWith(f, 0, publishing(first, second, "1", "--dry-run"))
	plan := f.run(1, "channel", "plan", "channel.yaml", f.channel, "--trusted", f.key+".pub")
	require.Contains(t, plan, "Secret/")
	require.NotContains(t, plan, two.name)
	exitsWith(f, 0, publishing(first, second, "1"))
	histories := func() []string {
		return []string{one.run(0, "history", "menu"), two.run(0, "history", "pos"), two.run(0, "history", "menu")}
	}
	before := histories()
	one.once(0)
	two.once(0)
	require.Equal(t, "third horse", one.password())
	require.Equal(t, before, histories())

	t.Log("a new machine refuses the bundle that uses the value, and only that")
	uid := one.uid("Secret/$NS/db")
	require.NoError(t, os.RemoveAll(one.path("state")))
	one.once(1)
	require.Contains(t, f.tryEncrypt(1, one.name, "x"), "forged")
	require.Contains(t, exitsWith(f, 0, publishing(first, second, "2")), "cannot decrypt")
	site := one.once(1)
	require.Equal(t, policy.Refused, bundleNamed(t, site, "pos").State)
	require.Equal(t, []string{problem.DecryptionFailed}, codesOf(bundleNamed(t, site, "pos").Problems))
	require.Equal(t, "2", one.value("ConfigMap/$NS/menu", "data", "v"))
	require.Equal(t, "third horse", one.password())

	f.runChannel(0, "accept", one.name)
	exitsWith(f, 0, publishing(f.encrypt(one.name, "fourth horse"), second, "2"))
	one.once(0)
	require.Equal(t, "fourth horse", one.password())
	require.Equal(t, uid, one.uid("Secret/$NS/db"))

	t.Log("a running bundle that gets another site's value is still repaired with its own")
	exitsWith(f, 0, publishing(second, second, "2"))
	require.NoError(t, one.objects.Delete(t.Context(), one.expand("Secret/$NS/db")))
	one.once(1)
	require.Equal(t, "fourth horse", one.password())
}

func TestEncryptRefusesAReplayedReportAndASharedKey(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	b := f.newSite("", "")
	f.publish("bundles: []")
	b.once(0)
	require.NoError(t, os.Mkdir(f.path("keys"), 0o700))
	f.write("keys/"+b.name+".pub", b.run(0, "site-key"))
	old := f.crane("digest", f.reports+":"+b.name)
	f.publish("bundles: []")
	b.once(0)
	f.tryEncrypt(0, b.name, "x", "--site-keys", "keys")

	f.write("keys/clone.pub", b.run(0, "site-key"))
	require.Contains(t, f.tryEncrypt(1, b.name, "x", "--site-keys", "keys"), "same site key")
	require.NoError(t, os.Remove(f.path("keys/clone.pub")))

	f.retag(f.reports+":"+b.name, old)
	require.Contains(t, f.tryEncrypt(1, b.name, "x", "--site-keys", "keys"), "replayed")
}

// encryptedCases use the variable pw, or word where the value must be valid in a name.
var encryptedCases = []secretCase{
	{name: "secret", files: files{"a.yaml": leakSecret + "stringData:\n  a: ${{ site.pw }}\n"}},
	{name: "warned", files: files{"a.yaml": leakMap + "data:\n  warn: ${{ site.pw }}\n"}},
	{name: "type", files: files{"a.yaml": leakService + "spec: {type: '${{ site.pw }}', ports: [{port: 80}]}\n"}},
	{name: "named", files: files{"a.yaml": configMap("'a-${{ site.word }}'", "1")}},
	{name: "filter", files: files{"a.yaml": leakMap + "data:\n  a: ${{ site.pw | int }}\n"}},
	{name: "allowed", files: files{"a.yaml": leakMap, "tender-variables.yaml": "pw: {allowed: [a]}"}},
	{name: "generated", files: generatorWith("literals: ['a=${{ site.pw }}']")},
	{name: "flux", files: files{"a.yaml": leakMap + "data: {a: 'a${word}'}\n"}, settings: "substitute: flux"},
	{name: "fail", files: chartWith(`{{ fail (upper .Values.pw) }}`), settings: fromVariable},
	{name: "shown", files: chartWith(leakMap + "data: {a: {{ .Values.pw | upper | quote }} }"), settings: fromVariable},
}

const fromVariable = "helm: {values: {pw: '${{ site.pw }}'}}"

func TestEncryptedValuesAreInNoOutputAndOnNoDisk(t *testing.T) {
	t.Parallel()
	p := &secretMarker{Rand: rand.New(rand.NewPCG(1, 3))}
	r := ownRegistry(t)
	f := newTestFleet(t, cluster, r)
	b := f.newSite("", "logLevel: debug")
	b.env = append(b.env, "PATH="+filepath.Dir(testenv.NeedProgram(t, "helm")))
	f.env = b.env
	b.installEchoPolicy()
	f.publish("bundles: []")
	b.once(0)
	f.runChannel(0, "accept", b.name)

	entries := "bundles:\n"
	for _, planted := range encryptedCases {
		bundle := files{}
		for name, content := range planted.files {
			bundle[name] = strings.ReplaceAll(content, "$ID", planted.name)
		}
		url := f.app + "/" + planted.name + ":1"
		f.run(0, "push", f.stage(bundle), url, "--key", f.key+".key")
		entries += fmt.Sprintf("- {name: %s, url: %q, wait: false, %s}\n", planted.name, url, planted.settings)
	}
	// The second round changes the values, so that there are an old and a new one to compare.
	var password string
	for round := range 2 {
		password = p.fill().Replace("RAW")
		sites := fmt.Sprintf("sites: {%s: {pw: %s, word: %s}}\n",
			b.name, f.encrypt(b.name, password), f.encrypt(b.name, strings.ToLower(p.mark())))
		f.publish(sites + entries)
		if round == 1 {
			b.run(0, "hold", "--for", "1h")
			p.search(t, "a held run", b.outputOf("run", "--once"))
			diff := b.outputOf("diff")
			require.Contains(t, diff, "ConfigMap/"+b.name+"/shown", "the search has a diff to search")
			p.search(t, "diff", diff)
			b.run(0, "resume")
		}
		p.search(t, "the log", b.outputOf("run", "--once"))
	}
	require.Equal(t, strings.ToUpper(password), b.value("ConfigMap/$NS/shown", "data", "a"))
	require.Contains(t, b.outputOf("history", "warned", "1", "-o", "json"), "warnings")
	for _, name := range []string{"type", "named", "filter", "allowed", "fail"} {
		require.NotEmpty(t, bundleNamed(t, b.site(), name).Problems, name)
	}

	questions := []string{"status --tree", "status -o json", "fleet " + f.reports + " -o json",
		"doctor --support support.tar.gz"}
	for _, planted := range encryptedCases {
		questions = append(questions, "history "+planted.name+" -o json", "history "+planted.name+" 2 -o json",
			"provenance "+planted.name+" -o json")
	}
	for _, question := range questions {
		p.search(t, question, b.outputOf(strings.Fields(question)...))
	}
	identity := strings.TrimSpace(contents(t, b.path("state/site.agekey")))
	require.NotContains(t, unzipped([]byte(contents(t, b.path("support.tar.gz")))), identity)
	for _, dir := range []string{b.dir, r.Storage} {
		p.searchFolder(t, dir)
	}
}

// searchFolder searches every file, also where it is compressed.
func (p *secretMarker) searchFolder(t *testing.T, dir string) {
	searched := 0
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(path); err == nil {
			p.search(t, path, string(content)+unzipped(content))
			searched++
		}
		return nil
	})
	require.Positive(t, searched, dir)
}
