package render_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/testenv"
)

// sealer encrypts with the real sops, and renders with the matching key.
type sealer struct {
	*testing.T
	identity *age.X25519Identity
}

func newSealer(t *testing.T) sealer {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return sealer{t, identity}
}

func (s sealer) seal(name, content string, args ...string) string {
	testenv.Need(s, testenv.Tool("sops"))
	args = append([]string{"encrypt", "--age", s.identity.Recipient().String()}, args...)
	sealed, err := testenv.Sops(name, content, "", args...)
	require.NoError(s, err)
	return sealed
}

func (s sealer) render(bundle files) (render.Output, error) {
	return s.renderWith(bundle, with(nil))
}

func (s sealer) renderWith(bundle files, settings render.Settings) (render.Output, error) {
	job := render.Job{Files: bundle.bytes(), Identities: [][]byte{[]byte(s.identity.String())}}
	return render.Render(s.Context(), job, settings)
}

// holding returns an object with one value, which is encoded where the field needs that.
func holding(kind, field, key, value, annotations string) files {
	if field == "binaryData" || (kind == "Secret" && field == "data") {
		value = base64.StdEncoding.EncodeToString([]byte(value))
	}
	const object = `{apiVersion: v1, kind: %s, metadata: {name: a, annotations: {%s}}, %s: {%s: %q}}`
	return files{"a.yaml": fmt.Sprintf(object, kind, annotations, field, key, value)}
}

func TestASopsFileInsideASecretIsDecrypted(t *testing.T) {
	s := newSealer(t)
	for key, content := range map[string]string{
		"values.yaml": "password: hunter2\n",
		"login.json":  "{\n\t\"password\": \"hunter2\"\n}\n",
		"db.env":      "PASSWORD=hunter2\n",
		"tls.key":     "hunter2\n",
	} {
		sealed := s.seal(key, content)
		for _, field := range []string{"data", "stringData"} {
			got, err := s.render(holding("Secret", field, key, sealed, ""))
			require.NoError(t, err, key)
			want, err := s.render(holding("Secret", field, key, content, ""))
			require.NoError(t, err)
			require.Equal(t, joined(want), joined(got))
			require.Equal(t, 1, got.Encrypted, "so that its render is never stored in the clear")

			_, err = newSealer(t).render(holding("Secret", field, key, sealed, ""))
			require.True(t, problem.Is(err, problem.DecryptionFailed), err)
			require.NoError(t, holding("Secret", field, key, sealed, "").vet(t), "to publish it takes no key")
		}
	}
}

func TestASopsFileThatAChartPutsInASecretIsDecrypted(t *testing.T) {
	useHelm(t, "helm")
	s := newSealer(t)
	const template = `{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {v.yaml: %s }}`
	out, err := s.render(chart.and(files{
		"v.yaml":           s.seal("v.yaml", "password: hunter2\n"),
		"templates/a.yaml": fmt.Sprintf(template, `{{ .Files.Get "v.yaml" | quote }}`),
	}))
	require.NoError(t, err)
	require.Contains(t, joined(out), "password: hunter2")
}

func TestCiphertextIsRefusedUnlessItIsMeantForTheApp(t *testing.T) {
	s := newSealer(t)
	whole := s.seal("v.yaml", "password: hunter2\n")
	cut, _, _ := strings.Cut(whole, "sops:")
	value := strings.TrimSpace(strings.TrimPrefix(cut, "password:"))
	const disabled = "kustomize.toolkit.fluxcd.io/decrypt: disabled"
	for _, c := range []struct {
		kind, field, value, annotations string
		isRefused                       bool
	}{
		{"Secret", "data", cut, "", true},
		{"Secret", "stringData", cut, "", true},
		{"Secret", "data", value, "", true},
		{"ConfigMap", "data", value, "", true},
		{"ConfigMap", "binaryData", value, "", true},
		{"ConfigMap", "data", whole, "", false},
		{"Secret", "stringData", whole, disabled, false},
		{"Secret", "stringData", "grep -F 'ENC[AES256_GCM,' file", "", false},
	} {
		out, err := s.render(holding(c.kind, c.field, "v.yaml", c.value, c.annotations))
		if c.isRefused {
			require.True(t, problem.Is(err, problem.DecryptionFailed), "%+v: %v", c, err)
			continue
		}
		require.NoError(t, err, "%+v", c)
		unchanged, err := json.Marshal(c.value)
		require.NoError(t, err)
		require.Contains(t, joined(out), string(unchanged))
	}
}

func TestAnEmptyDocumentStaysEmptyOnceEncrypted(t *testing.T) {
	s := newSealer(t)
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {password: hunter2}\n"
	for _, content := range []string{secret + "---\n", "---\n# nothing\n---\n" + secret, secret + "---\n{}\n"} {
		sealed := files{"a.yaml": s.seal("a.yaml", content, "--encrypted-regex", "^stringData$")}
		out, err := s.render(sealed)
		require.NoError(t, err, content)
		require.Len(t, out.Manifests, 1)
		require.NoError(t, sealed.vet(t))
	}
}

func TestABinaryFileInStringDataStaysWhole(t *testing.T) {
	s := newSealer(t)
	const content = "\x00\xff\xfe"
	out, err := s.render(holding("Secret", "stringData", "a.p12", s.seal("a.p12", content), ""))
	require.NoError(t, err)
	require.Contains(t, joined(out), `"data":{"a.p12":"`+base64.StdEncoding.EncodeToString([]byte(content))+`"}`)
}

func TestAPackedSubchartIsDecryptedLikeAFolder(t *testing.T) {
	s := newSealer(t)
	named := func(name string) files {
		return files{"Chart.yaml": "{apiVersion: v2, name: " + name + ", version: 1.0.0}"}
	}
	pack := func(f files) string {
		archive, err := helm.Chart(f.bytes()).Pack()
		require.NoError(t, err)
		return string(archive)
	}
	sub := pack(named("sub").and(files{
		"values.yaml": s.seal("values.yaml", "pw: hunter/2\n"),
		"templates/a.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: a}, ` +
			`stringData: {url: "db://u:{{ .Values.pw | urlquery }}@db"}}`,
	}))
	for name, subcharts := range map[string]files{
		"at the top":      {"charts/sub-1.0.0.tgz": sub},
		"in a folder":     {"charts/mid/Chart.yaml": named("mid")["Chart.yaml"], "charts/mid/charts/sub.tgz": sub},
		"in a packed one": {"charts/mid-1.0.0.tgz": pack(named("mid").and(files{"charts/sub.tgz": sub}))},
	} {
		bundle := named("top").and(subcharts)
		for _, program := range []string{"helm", "helm3"} {
			useHelm(t, program)
			out, err := s.render(bundle)
			require.NoError(t, err, name)
			require.Contains(t, joined(out), "db://u:hunter%2F2@db", name)
			require.Equal(t, 1, out.Encrypted, name)
		}
		_, err := newSealer(t).render(bundle)
		require.True(t, problem.Is(err, problem.DecryptionFailed), "%s, wrong key: %v", name, err)
		_, err = bundle.render(t, with(nil))
		require.True(t, problem.Is(err, problem.DecryptionFailed), "%s, no key: %v", name, err)
		require.NoError(t, bundle.vet(t), name)
	}
}

func TestEncodedCiphertextIsRefused(t *testing.T) {
	whole := newSealer(t).seal("v.yaml", "password: hunter2\n")
	value := strings.Fields(whole)[1]
	b64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, encode := range map[string]func(string) string{
		"in an address":     func(v string) string { return "db://u:" + v + "@db" },
		"URL-escaped":       func(v string) string { return "100% db://u:" + url.QueryEscape(v) + "@db" },
		"base64":            b64,
		"base64, offset 1":  func(v string) string { return b64("u" + v) },
		"base64, offset 2":  func(v string) string { return "Basic " + b64("u:"+v) },
		"after letters":     func(v string) string { return "key" + b64(v) },
		"wrapped":           func(v string) string { return b64(v)[:20] + "\n" + b64(v)[20:] },
		"twice base64":      func(v string) string { return b64(`{"auth":"` + b64("u:"+v) + `"}`) },
		"escaped in base64": func(v string) string { return b64(url.QueryEscape(v)) },
	} {
		for _, place := range [][2]string{
			{"Secret", "data"}, {"Secret", "stringData"}, {"ConfigMap", "data"}, {"Pod", "spec"},
		} {
			try := func(text, annotations string) error {
				_, err := holding(place[0], place[1], "v", encode(text), annotations).render(t, with(nil))
				return err
			}
			require.True(t, problem.Is(try(value, ""), problem.DecryptionFailed), "%s in %v", name, place)
			require.NoError(t, try(value, "kustomize.toolkit.fluxcd.io/decrypt: disabled"), name)
			require.NoError(t, try(strings.Repeat("grep -F 'ENC[AES256_GCM,data:' file; ", 4), ""), name)
		}
	}
	for _, innocent := range []string{b64(whole), "An example:\n" + value} {
		_, err := holding("ConfigMap", "data", "v", innocent, "").render(t, with(nil))
		require.NoError(t, err)
	}
}

func TestAValuesFileThatOnlyLooksEncryptedIsNotPublished(t *testing.T) {
	s := newSealer(t)
	forSecrets := []string{"--encrypted-regex", "^(data|stringData)$"}
	check := func(content string, args ...string) error {
		return render.CheckEncryption(files{"a.yaml": s.seal("a.yaml", content, args...)}.bytes())
	}
	require.True(t, problem.Is(check("password: hunter2", forSecrets...), problem.InvalidManifest))
	require.NoError(t, check("password: hunter2"))
	require.NoError(t, check(configMap("a"), forSecrets...))
}
