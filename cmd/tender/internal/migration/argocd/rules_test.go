package argocd

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/testenv"
)

func writeFiles(t *testing.T, files map[string][]byte) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

func TestParametersGiveWhatHelmsSetDoes(t *testing.T) {
	useHelm(t)
	parameters := []parameter{
		{Name: "int", Value: "-12"}, {Name: "zero", Value: "0"}, {Name: "octal", Value: "0421"},
		{Name: "float", Value: "1.10"}, {Name: "bool", Value: "TRUE"}, {Name: "word", Value: "no"},
		{Name: "empty"}, {Name: "gone", Value: "null"}, {Name: "text", Value: "true", ForceString: true},
		{Name: "commas", Value: `a,b\,c=d\e`}, {Name: "list", Value: `{a,1,b\,c}`}, {Name: "none", Value: "{}"},
		{Name: `notes.example\.com/a`, Value: "b"}, {Name: "sparse[1][0].a", Value: "b"},
		{Name: "own[0].b", Value: "2"},
	}
	const own = "own: [{a: 1}, x]"
	helm, _ := json.Marshal(map[string]any{"parameters": parameters, "values": own})
	in := inputOf(appYAML("pos", "path: chart, helm: "+string(helm)),
		chartFiles+"-- chart/values.yaml --\ngone: 1\n-- own.yaml --\n"+own)

	command := exec.CommandContext(t.Context(), "helm", "template", "pos", "chart", "--values", "own.yaml")
	command.Dir = writeFiles(t, in.Home.Files)
	for _, p := range parameters {
		flag := map[bool]string{false: "--set", true: "--set-string"}[p.ForceString]
		if !strings.HasPrefix(p.Value, "{") {
			p.Value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(p.Value)
		}
		command.Args = append(command.Args, flag, p.Name+"="+p.Value)
	}
	out, err := command.Output()
	require.NoError(t, err)
	objects, err := render.Objects("helm", out)
	require.NoError(t, err)
	assert.Equal(t, field(objects[0].Object, "data", "values"), convert(t, in).values("pos", "", "pos"))
}

func TestAParameterThatAValuesFileCannotRepeatGivesADryRun(t *testing.T) {
	for _, helm := range []string{
		"{parameters: [{name: tag, value: '20270101'}]}",
		"{parameters: [{name: tag, value: $ARGOCD_APP_REVISION}]}",
		"{parameters: [{name: 'hosts[0]', value: a}], valueFiles: [in-the-chart.yaml]}",
	} {
		c := convert(t, inputOf(appYAML("pos", "chart: pos, helm: "+helm), ""))
		assert.Equal(t, []string{"RenderMayDiffer"}, c.codes(), helm)
		assert.True(t, c.bundle("pos").IsDryRun, helm)
	}
}

func TestImagesAreSetAsKustomizeEditSetsThem(t *testing.T) {
	const own = "images: [{name: z, newName: b}, {name: a, newName: c, newTag: '1'}, {name: k, newTag: '1'}]"
	arguments := []string{"a:2", "b=r.example.com:5000/b", "d=e:1@sha256:12", "r.example.com:5000/f@sha256:34", "k=l:*"}
	command := exec.CommandContext(t.Context(), testenv.NeedProgram(t, "kustomize"), "edit", "set", "image")
	command.Args = append(command.Args, arguments...)
	command.Dir = writeFiles(t, map[string][]byte{"kustomization.yaml": []byte(own)})
	require.NoError(t, command.Run())
	edited, err := os.ReadFile(filepath.Join(command.Dir, "kustomization.yaml"))
	require.NoError(t, err)

	var want, got struct{ Images []types.Image }
	require.NoError(t, yaml.Unmarshal(edited, &want))
	require.NoError(t, yaml.Unmarshal(withImages([]byte(own), arguments), &got))
	assert.Equal(t, want, got)
}

func TestJQPaths(t *testing.T) {
	for expression, want := range map[string]string{
		`.spec.replicas`:                          `spec.replicas`,
		`.webhooks[]?.clientConfig.caBundle`:      `webhooks[*].clientConfig.caBundle`,
		`.data["a.b"]`:                            `data["a.b"]`,
		`.metadata.annotations."a/b"`:             `metadata.annotations["a/b"]`,
		`.items[0] | .a`:                          `items[0].a`,
		`.env[] | select(.name == "TZ") | .value`: `env[name=TZ].value`,
		`.env[] | select(.name != "TZ")`:          ``,
		`.a, .b`:                                  ``,
		`..|.a?`:                                  ``,
		`.`:                                       ``,
	} {
		assert.Equal(t, want, dottedPath(expression), expression)
	}
}
