package e2e

import (
	"crypto"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
)

var leakSeeds = flag.Uint64("leak-seeds", 1, "how many seeds TestPlantedSecretsAreInNoOutput tries")

// secretCase is a bundle with a secret in one position. In its text, RAW stands for the secret as it is,
// QUOTED for the secret as a JSON string, and WORD, NUMBER and LOGIN for a secret word, number and
// password in a URL. Files named *.enc.* get encrypted.
type secretCase struct {
	name  string
	files files
	// settings are the bundle's in the config.
	settings string
	// breakable is the file that gets damaged at random.
	breakable string
}

const (
	leakChart   = "{apiVersion: v2, name: c, version: 1.0.0}"
	leakSecret  = "apiVersion: v1\nkind: Secret\nmetadata: {name: $ID}\n"
	leakMap     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: $ID}\n"
	leakService = "apiVersion: v1\nkind: Service\nmetadata: {name: $ID}\n"
	fromSite    = "variables: {pw: QUOTED}"
	fromValues  = "helm: {values: {pw: QUOTED}}"
	fromSOPS    = "helm: {valuesFiles: [v.enc.yaml]}"
)

func chartWith(template string) files {
	return files{"Chart.yaml": leakChart, "templates/a.yaml": template, "v.enc.yaml": "pw: QUOTED\npin: NUMBER\n"}
}

func generatorWith(fields string) files {
	return files{"kustomization.yaml": "secretGenerator:\n- name: $ID\n  " + fields + "\n", "a.env": "a=RAW\nb: RAW\n"}
}

var secretCases = []secretCase{
	{name: "block", files: files{"a.yaml": leakSecret + "stringData:\n  a: RAW\n  b: RAW\n"}, breakable: "a.yaml"},
	{name: "flow", files: files{"a.yaml": leakSecret + "stringData: {a: RAW, b:RAW}\n"}, breakable: "a.yaml"},
	{name: "data", files: files{"a.yaml": leakSecret + "data:\n  a: QUOTED\n"}, breakable: "a.yaml"},
	{name: "key", files: files{"a.yaml": leakSecret + "stringData:\n  QUOTED: 1\n  QUOTED: 2\n"}, breakable: "a.yaml"},
	{name: "field", files: files{"a.yaml": leakSecret + "QUOTED:\nimmutable: QUOTED\n"}},
	{name: "flux", files: files{"a.enc.yaml": leakMap + "data: {a: 'a${WORD}'}\n"}, settings: "substitute: flux"},
	{name: "placeholder", files: files{"a.enc.yaml": leakMap + "data: {a: 'a${{ site.WORD }}'}\n"}},
	{name: "type", files: files{"a.enc.yaml": leakService + "spec: {type: QUOTED, ports: [{port: 80}]}\n"}},
	{name: "port", files: files{"a.enc.yaml": leakService + "spec: {ports: [{port: NUMBER}]}\n"}},
	{name: "float", files: files{"a.enc.yaml": leakMap + "data: {a: NUMBER.5}\n"}},
	{name: "warned", files: files{"a.enc.yaml": leakMap + "data: {warn: QUOTED}\n"}},
	{name: "damaged", files: files{"a.enc.yaml": leakSecret + "stringData: {a: QUOTED}\n"}, breakable: "a.enc.yaml"},
	{name: "literal", files: generatorWith("literals: [QUOTED]"), breakable: "kustomization.yaml"},
	{name: "file", files: generatorWith("files: [QUOTED]")},
	{name: "env", files: generatorWith("envs: [a.env]"), breakable: "a.env"},
	{name: "replacement", files: files{"a.yaml": leakSecret + "stringData: {a: QUOTED}\n", "kustomization.yaml": `
resources: [a.yaml]
replacements:
- source: {kind: Secret, fieldPath: stringData.a, options: {delimiter: '~', index: 5}}
  targets: [{select: {kind: Secret}, fieldPaths: [type]}]`}},
	{name: "patch", breakable: "kustomization.yaml", files: files{"a.yaml": leakSecret, "kustomization.yaml": `
resources: [a.yaml]
patches:
- target: {kind: Secret}
  patch: |
    - {op: replace, path: /stringData/a, value: QUOTED}`}},
	{name: "remote", files: files{"kustomization.yaml": "resources: ['http://me:LOGIN@127.0.0.1:1/a.yaml']"}},
	{name: "unquoted", files: chartWith(leakSecret + "stringData:\n  a: *{{ .Values.pw }}\n"), settings: fromValues},
	{name: "range", files: chartWith("{{ range .Values.pw }}{{ end }}"), settings: fromSOPS},
	{name: "fail", files: chartWith(`{{ fail (print (upper .Values.pw) .Values.pin) }}`), settings: fromSOPS},
	{
		name: "derived", settings: fromSOPS,
		files: chartWith(leakService + "spec: {type: {{ .Values.pw | upper | quote }} }"),
	},
	{
		name: "shown", settings: fromSOPS,
		files: chartWith(leakMap + "data: {a: {{ .Values.pw | toJson | upper | quote }} }"),
	},
	{
		name: "allowed", settings: fromSite,
		files: files{"a.yaml": leakMap, "tender-variables.yaml": "pw: {allowed: [a]}"},
	},
	{
		name: "filter", settings: fromSite,
		files: files{"a.yaml": leakSecret + "stringData:\n  a: ${{ site.pw | int }}\n"},
	},
	{name: "variable", settings: fromSite, files: files{
		"a.yaml": leakSecret + "stringData:\n  a: u:${{ site.pw }}\n---\n" + leakMap +
			"data:\n  warn: ${{ site.pw }}\n",
	}},
}

// echoPolicy has admission repeat a value in another spelling, as a webhook may.
// The server drops a warning that has a control character.
const echoPolicy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
metadata: {name: $NS},
spec: {matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
  resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
validations: [{expression: "!has(object.data) || !('warn' in object.data)",
  messageExpression: "object.data.warn.upperAscii().replace('\\n', '').replace('\\t', '')"}]}}`

const echoBinding = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Warn]}}`

// secretMarker makes secrets, and remembers a mark from each part of each.
type secretMarker struct {
	*rand.Rand
	marks []string
}

func pickOne[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (p *secretMarker) mark() string {
	p.marks = append(p.marks, fmt.Sprintf("Zq%04d", p.IntN(10000)))
	return p.marks[len(p.marks)-1]
}

// fill puts new secrets into texts, the same ones in each.
func (p *secretMarker) fill() *strings.Replacer {
	odd := pickOne(p.Rand, "", "", "*", "&", "!", "{", "[", "%", "'") + p.mark()
	for range 1 + p.IntN(2) {
		odd += pickOne(p.Rand, "&", "  ", ": ", ", ", `"`, `\`, "<", "\n", "\t", "é", " #", "=", "}") + p.mark()
	}
	quoted, _ := json.Marshal(odd) // a string always encodes
	login := pickOne(p.Rand, p.mark(), "4242") + pickOne(p.Rand, "/", "@", "#", "?", "%", "@a/") + p.mark()
	// The digits after the first are the same with and without an exponent.
	digits := fmt.Sprint(1000001 + 10*p.IntN(800000))
	p.marks = append(p.marks, digits)
	return strings.NewReplacer(
		"RAW", odd, "QUOTED", string(quoted), "WORD", p.mark(), "NUMBER", "9"+digits, "LOGIN", login,
	)
}

// damage makes a typical typing mistake.
func (p *secretMarker) damage(text string) string {
	lines := strings.SplitAfter(text, "\n")
	at := len(lines) - 1 - p.IntN(min(len(lines), 4))
	lines[at] = pickOne(p.Rand,
		lines[at], lines[at]+lines[at], " "+lines[at], "\t"+lines[at], strings.TrimLeft(lines[at], " "),
		strings.Replace(lines[at], ": ", ":", 1), strings.Replace(lines[at], ":", "", 1),
		strings.Replace(lines[at], "=", ": ", 1), strings.Replace(lines[at], `"`, "", 1), "\xff"+lines[at],
	)
	return strings.Join(lines, "")
}

// search fails the test for each mark in an output.
func (p *secretMarker) search(t *testing.T, place, output string) {
	t.Helper()
	for line := range strings.Lines(output) {
		found := slices.ContainsFunc(p.marks, func(mark string) bool {
			return strings.Contains(strings.ToLower(line), strings.ToLower(mark)) ||
				strings.Contains(line, base64.StdEncoding.EncodeToString([]byte(mark[:6])))
		})
		assert.False(t, found, "a secret is in %s: %.600s", place, line)
	}
}

func (b *box) outputOf(args ...string) string {
	out, _ := b.command(args...).CombinedOutput() // most of these commands are meant to fail
	return string(out)
}

func TestPlantedSecretsAreInNoOutput(t *testing.T) {
	t.Parallel()
	for seed := range *leakSeeds {
		t.Run(fmt.Sprint("in bundles, seed ", seed), func(t *testing.T) {
			t.Parallel()
			plantInBundles(t, &secretMarker{Rand: rand.New(rand.NewPCG(seed, 1))})
		})
		t.Run(fmt.Sprint("in settings, seed ", seed), func(t *testing.T) {
			t.Parallel()
			plantInSettings(t, &secretMarker{Rand: rand.New(rand.NewPCG(seed, 2))})
		})
	}
}

// plantInBundles gives one site a bundle for each secretCase.
func plantInBundles(t *testing.T, p *secretMarker) {
	b := newBox(t, cluster, registry, "")
	helm := testenv.NeedProgram(t, "helm")
	b.env = append(b.env, "PATH="+filepath.Dir(helm))
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	b.write("age.key", identity.String())
	b.installEchoPolicy()

	config, err := os.ReadFile(b.path("config.yaml"))
	require.NoError(t, err)
	head, _, _ := strings.Cut(string(config), "bundles:")
	reports := "oci://" + registry.Host + "/" + b.name + "/reports"
	text := head + "logLevel: debug\ndecryptionKeys: [age.key]\nreport: {url: " + reports + "}\nbundles:\n"
	for _, planted := range secretCases {
		secrets := p.fill()
		bundle := files{}
		for name, content := range planted.files {
			content = secrets.Replace(strings.ReplaceAll(content, "$ID", planted.name))
			if strings.Contains(name, ".enc.") {
				content, err = testenv.Sops(name, content, "", "encrypt", "--age", identity.Recipient().String(),
					"--encrypted-regex", "^(data|stringData|spec|pw|pin)$")
				require.NoError(t, err)
			}
			if name == planted.breakable {
				content = p.damage(content)
			}
			bundle[name] = content
		}
		address := "oci://" + registry.Host + "/" + b.name + "/" + planted.name + ":stable"
		pushUnchecked(t, address, bundle)
		settings := secrets.Replace(planted.settings)
		text += fmt.Sprintf("- {name: %s, url: %q, wait: false, %s}\n", planted.name, address, settings)
		b.write("config.yaml", text)

		folder := b.stage(bundle)
		// When it succeeds, render is meant to print secrets.
		render := b.command("render", folder, "--config", "config.yaml", "--name", planted.name)
		var complaint strings.Builder
		render.Stderr = &complaint
		_ = render.Run()
		p.search(t, "render of "+planted.name, complaint.String())
		if planted.breakable != "" {
			checked := b.outputOf("check", folder, "--config", "config.yaml", "--name", planted.name)
			p.search(t, "check of "+planted.name, checked)
			p.search(t, "push of "+planted.name, b.outputOf("push", folder, b.url, "--key", privateKey))
		}
	}

	questions := []string{"diff", "run --once", "status --tree", "status -o json",
		"fleet " + reports + " -o json", "doctor --support support.tar.gz"}
	for _, planted := range secretCases {
		questions = append(questions, "history "+planted.name+" 1 -o json")
	}
	answers := map[string]string{}
	for _, question := range questions {
		answers[question] = b.outputOf(strings.Fields(question)...)
		p.search(t, question, answers[question])
	}
	archive, err := os.ReadFile(b.path("support.tar.gz"))
	require.NoError(t, err)
	p.search(t, "the support archive", unzipped(archive))
	p.search(t, "the store", string(b.storeFile()))

	require.Contains(t, answers["diff"], "ConfigMap/"+b.name+"/shown", "the search has had a diff to search")
	require.Contains(t, answers["history warned 1 -o json"], "warnings", "and a warning")
	for _, bundle := range b.site().Bundles {
		if slices.Contains([]string{"type", "range", "replacement", "allowed"}, bundle.Name) {
			require.NotEmpty(t, bundle.Problems, bundle.Name)
		}
	}
}

func (b *box) installEchoPolicy() {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}"
	for _, document := range []string{namespace, echoPolicy, echoBinding} {
		require.NoError(b, b.objects.Create(b.Context(), "test", b.expand(document)))
	}
}

// pushUnchecked publishes what `tender push` would refuse, as other tools do.
func pushUnchecked(t *testing.T, address string, content files) {
	t.Helper()
	pem, err := os.ReadFile(privateKey)
	require.NoError(t, err)
	key, err := keys.ParsePrivate(pem, func() ([]byte, error) { return nil, nil })
	require.NoError(t, err)
	ref, err := source.ParseRef(address)
	require.NoError(t, err)
	bundle := source.Bundle{Files: map[string][]byte{}, Keys: []crypto.Signer{key}}
	for name, text := range content {
		bundle.Files[name] = []byte(text)
	}
	_, err = source.NewClient(source.Options{}).Push(t.Context(), ref, bundle)
	require.NoError(t, err)
}

// plantInSettings puts secrets into variable files, the config, arguments and the environment. Every host is loopback.
func plantInSettings(t *testing.T, p *secretMarker) {
	b := newBox(t, cluster, registry, "")
	b.write("a.yaml", configMap("a", "1"))
	siteFiles := []string{"a: 1\npw: RAW\n", "{a: 1, pw: RAW}\n", "a=1\npw=RAW\n", "a=1\nexport pw=QUOTED\n"}
	for range 6 {
		for _, content := range siteFiles {
			b.write("site", p.damage(p.fill().Replace(content)))
			p.search(t, "check with a variable file", b.outputOf("check", "a.yaml", "--var-file", "site"))
		}
	}
	config, err := os.ReadFile(b.path("config.yaml"))
	require.NoError(t, err)
	head, _, _ := strings.Cut(string(config), "bundles:")
	for i, line := range slices.Repeat([]string{
		"bundles: [{name: a, url: 'oci://me:LOGIN@127.0.0.1:1/a:b'}]",
		"bundles: [{name: a, url: 'git+https://me:LOGIN@127.0.0.1:1/a.git', ref: main}]",
		"report: {url: 'https://me:LOGIN@127.0.0.1:1/hook'}",
		"registries: {'127.0.0.1:1': {mirrors: ['me:LOGIN@127.0.0.1:2']}}",
		"registries: {'127.0.0.1:1': {username: me, password:RAW}}",
		"listen: 'http://me:LOGIN@127.0.0.1:1/'",
		"variables: {pw: QUOTED}\nlogLevel: ${{ site.pw }}",
	}, 2) {
		b.write("config.yaml", head+p.fill().Replace(line))
		archive := fmt.Sprintf("support%d.tar.gz", i)
		p.search(t, "the config's error", b.run(2, "run", "--once"))
		p.search(t, "doctor", b.outputOf("doctor", "--support", archive))
		packed, err := os.ReadFile(b.path(archive))
		require.NoError(t, err)
		p.search(t, "the support archive", unzipped(packed))
	}
	for _, address := range []string{"oci://me:LOGIN@127.0.0.1:1/a:b", "https://me:LOGIN@127.0.0.1:1/a"} {
		for _, command := range []string{"render", "fleet", "import"} {
			p.search(t, command, b.outputOf(command, p.fill().Replace(address)))
		}
	}
	for range 6 {
		b.env = []string{"PATH=" + os.Getenv("PATH"), p.fill().Replace("https_proxy=http://me:LOGIN@127.0.0.1:1")}
		p.search(t, "git's error", b.run(1, "render", "git+https://127.0.0.1:2/a.git#main", "--key", publicKey))
	}
}
