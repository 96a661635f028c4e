package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
)

const password = `Zq"horse\battery`

func (s sealer) encrypt(value string) string {
	token, err := variables.Encrypt([]byte(value), s.identity.Recipient().String())
	require.NoError(s, err)
	return token.String()
}

func (s sealer) renderAtSite(bundle files, settings render.Settings) (render.Output, error) {
	job := render.Job{Files: bundle.bytes(), SiteIdentity: []byte(s.identity.String())}
	return render.Render(s.Context(), job, settings)
}

func withSpec(spec string) files { return files{"a.yaml": configMap("a") + "spec: " + spec} }

func TestEncryptedValuesAreDecryptedAndMasked(t *testing.T) {
	s := newSealer(t)
	values := variables.Set{
		"pw": s.encrypt(password), "port": s.encrypt("5432"), "db": `{"pw":"` + s.encrypt(password) + `"}`,
		"unused": newSealer(t).encrypt("for another machine"),
	}
	out, err := s.renderAtSite(withSpec(
		`["u:${{ site.pw }}", "${{ site.port | int }}", "${{ site.db | json }}", "${{ site.pw | base64 }}"]`,
	), with(values))
	require.NoError(t, err)
	require.Contains(t, joined(out),
		`["u:Zq\"horse\\battery",5432,{"pw":"Zq\"horse\\battery"},"WnEiaG9yc2VcYmF0dGVyeQ=="]`)
	require.Subset(t, out.Secrets, []string{password, "5432", "WnEiaG9yc2VcYmF0dGVyeQ=="})
	require.Zero(t, out.Unread)
}

func TestAValueThatCannotBeDecryptedRefusesTheBundle(t *testing.T) {
	s := newSealer(t)
	own := s.encrypt(password)
	for name, value := range map[string]string{
		"another machine's": newSealer(t).encrypt(password), "cut short": own[:len(own)-9],
		"altered": own[:len(own)-9] + "AAAAAAAA)",
	} {
		for syntax, spec := range map[render.Substitution]string{
			render.SiteSyntax: `${{ site.pw | default "changeme" }}`, render.FluxSyntax: "${pw:=changeme}",
		} {
			settings := with(variables.Set{"pw": value})
			settings.Substitute = syntax
			out, err := s.renderAtSite(withSpec(spec), settings)
			assert.True(t, problem.Is(err, problem.DecryptionFailed), "%s: %v", name, err)
			assert.Empty(t, out.Manifests, name)
			assert.Equal(t, render.Uses("pw"), out.Uses, "a new value must be tried")
		}
	}
}

func TestAnEncryptedValueInTheBundleItselfIsRefused(t *testing.T) {
	s := newSealer(t)
	for _, bundle := range []files{withSpec(s.encrypt("a")), holding("Secret", "data", "a", s.encrypt("a"), "")} {
		_, err := s.renderAtSite(bundle, with(nil))
		require.True(t, problem.Is(err, problem.DecryptionFailed), err)
	}
}

func TestAnEncryptedValueCannotBeInAName(t *testing.T) {
	useHelm(t, "helm")
	s := newSealer(t)
	for name, bundle := range map[string]files{
		"plain":    {"a.yaml": configMap("a-${{ site.pw }}")},
		"a number": {"a.yaml": configMap("a-${{ site.pw | int }}")},
		"a file":   {"kustomization.yaml": "resources: ['${{ site.pw }}.yaml']"},
		"a chart": {
			"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "values.yaml": "pw: ${{ site.pw }}",
			"templates/a.yaml": configMap("a-{{ .Values.pw }}"),
		},
	} {
		_, err := s.renderAtSite(bundle, with(variables.Set{"pw": s.encrypt("7718")}))
		require.True(t, problem.Is(err, problem.InvalidVariable), "%s: %v", name, err)
		require.NotContains(t, err.Error(), "7718", name)
	}
}

func TestAwayFromTheSiteAnEncryptedValueGetsAStandIn(t *testing.T) {
	s := newSealer(t)
	bundle := withSpec(`["${{ site.pw | int }}", "${{ site.pw | json }}", "${{ site.pw | default 'x' }}"]`)
	bundle[variables.DeclarationFile] = "pw: {allowed: [a]}"
	var renders []string
	for range 2 {
		job := render.Job{Files: bundle.bytes(), AcceptsUnread: true}
		out, err := render.Render(t.Context(), job, with(variables.Set{"pw": s.encrypt("a")}))
		require.NoError(t, err)
		require.NoError(t, out.Validate())
		require.Equal(t, 1, out.Unread)
		renders = append(renders, joined(out))
	}
	require.NotEqual(t, renders[0], renders[1])
}

func TestVariableFilesThatSOPSHasEncrypted(t *testing.T) {
	s := newSealer(t)
	for name, content := range map[string]string{
		"v.yaml": "region: north\npw: " + password + "\n",
		"v.json": `{"region": "north", "pw": "Zq\"horse\\battery"}`,
		"v.env":  "region=north\npw=" + password + "\n",
	} {
		sealed := s.seal(name, content, "--encrypted-regex", "^pw$")
		values, bad := variables.Parse([]byte(sealed))
		require.Nil(t, bad, name)
		require.Len(t, values, 2, name)
		require.Equal(t, "north", values["region"], name)
		require.True(t, variables.IsEncrypted(values["pw"]), name)

		settings := with(values)
		settings.EncryptedFiles = []render.VariableFile{{Path: name, Content: []byte(sealed)}}
		out, err := s.renderWith(withSpec("${{ site.pw }}"), settings)
		require.NoError(t, err, name)
		require.Equal(t, []string{password}, out.Secrets, name)

		_, err = newSealer(t).renderWith(withSpec("${{ site.pw }}"), settings)
		require.True(t, problem.Is(err, problem.DecryptionFailed), name)
		_, err = newSealer(t).renderWith(withSpec("${{ site.region }}"), settings)
		require.NoError(t, err, name)

		settings.EncryptedFiles[0].Content = []byte(strings.Replace(sealed, "north", "south", 1))
		_, err = s.renderWith(withSpec("${{ site.pw }}"), settings)
		require.True(t, problem.Is(err, problem.DecryptionFailed), "the MAC of %s is checked", name)
	}
	_, bad := variables.Parse([]byte(s.seal("v.bin", "pw: a")))
	require.NotNil(t, bad)
}

func TestAnErrorHidesAnEncryptedValueThatIsTheKeyOfAField(t *testing.T) {
	s := newSealer(t)
	secret := files{"a.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {"${{ site.pw }}": "%%"}}`}
	out, err := s.renderAtSite(secret, with(variables.Set{"pw": s.encrypt("correct-horse")}))
	require.NoError(t, err)
	require.Error(t, out.Validate())
	require.NotContains(t, out.Validate().Error(), "correct-horse")
}

func TestACheckHidesADecryptedValueThatIsTheKeyOfAField(t *testing.T) {
	s := newSealer(t)
	secret := files{"a.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {"${{ site.pw }}": "%%"}}`}
	job := render.Job{Files: secret.bytes(), SiteIdentity: []byte(s.identity.String())}
	sites := []render.Settings{with(variables.Set{"pw": s.encrypt("correct-horse")})}
	var failure error
	require.NoError(t, render.Check(t.Context(), job, sites, func(_ int, _ render.Output, err error) { failure = err }))
	require.Error(t, failure)
	require.NotContains(t, failure.Error(), "correct-horse")
}
