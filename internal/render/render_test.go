package render_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

type files map[string]string

func (f files) bytes() map[string][]byte {
	all := map[string][]byte{}
	for name, content := range f {
		all[name] = []byte(content)
	}
	return all
}

func (f files) render(t testing.TB, settings render.Settings) (render.Output, error) {
	return render.Render(t.Context(), render.Job{Files: f.bytes()}, settings)
}

func (f files) vet(t testing.TB) (refusal error) {
	record := func(_ int, _ render.Output, err error) { refusal = err }
	require.NoError(t, render.Vet(t.Context(), render.Job{Files: f.bytes()}, []string{"."}, render.SiteSyntax, record))
	return refusal
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func names(t *testing.T, f files, root string) []string {
	t.Helper()
	out, err := f.render(t, render.Settings{Path: root})
	require.NoError(t, err)
	var all []string
	for _, m := range out.Manifests {
		var head struct {
			Kind     string
			Metadata struct{ Name string }
		}
		require.NoError(t, json.Unmarshal(m.JSON, &head))
		all = append(all, head.Kind+"/"+head.Metadata.Name)
	}
	return all
}

// spec returns, as JSON, what becomes of the text under an object's spec key.
func spec(t *testing.T, text string) string {
	t.Helper()
	out, err := files{"a.yaml": configMap("a") + "spec:\n" + text}.render(t, render.Settings{})
	require.NoError(t, err, text)
	var object struct{ Spec json.RawMessage }
	require.NoError(t, json.Unmarshal(out.Manifests[0].JSON, &object))
	return string(object.Spec)
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryEncodingGivesTheSameObjects(t *testing.T) {
	clean := configMap("a") + "data:\n  note: |\n    blåbær 🫐\n    two\n---\n" + configMap("b")
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	want, err := files{"a.yaml": clean}.render(t, render.Settings{})
	require.NoError(t, err)
	require.Len(t, want.Manifests, 2)
	for name, text := range map[string]string{
		"mark": "\uFEFF" + clean, "CRLF": windows, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": asUTF16(windows, binary.LittleEndian), "UTF-16BE": asUTF16(clean, binary.BigEndian),
		"joined files": strings.Replace(clean, "---\n", "---\n\uFEFF", 1),
	} {
		got, err := files{"a.yaml": text}.render(t, render.Settings{})
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestDocumentSeparators(t *testing.T) {
	text := "---\n# only a comment\n--- # a commented separator\n" + configMap("a") +
		"data:\n  script: |\n    ---\n    kind: Nothing\n" +
		"...\n---\n---\n--- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}\n---\nnull\n---   \n" +
		configMap("c")
	bundle := files{"a.yaml": text, "empty.yaml": ""}
	require.Equal(t, []string{"ConfigMap/a", "ConfigMap/b", "ConfigMap/c"}, names(t, bundle, "."))
}

func TestListsAreUnpacked(t *testing.T) {
	want := []string{"ConfigMap/a", "Secret/nested", "Role/typed", "AllowList/ips", "AllowList/bare"}
	require.Equal(t, want, names(t, files{"a.yaml": `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: nested}}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{metadata: {name: typed}}]}
---
{apiVersion: v1, kind: List, items: []}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: ips}, items: [10.0.0.1]}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: bare}}
`}, "."))
}

func TestMergeKeys(t *testing.T) {
	got := spec(t, `
  a: &a {x: 1, z: 1}
  b: &b {x: 2, w: 2}
  after: {<<: *a, z: 3}
  before: {z: 3, <<: *a}
  both: {<<: [*a, *b]}
  text: {'<<': v}
`)
	require.JSONEq(t, `{
		"a": {"x": 1, "z": 1},
		"b": {"x": 2, "w": 2},
		"after": {"x": 1, "z": 3},
		"before": {"x": 1, "z": 3},
		"both": {"x": 1, "z": 1, "w": 2},
		"text": {"<<": "v"}
	}`, got)
}

// sigs.k8s.io/yaml is the reader inside kubectl.
func TestScalarsMeanWhatTheyMeanToKubectl(t *testing.T) {
	scalars := strings.Fields(`yes No ON off y N true False TRUE tRue ~ null Null 0644 0o644 089 0x1F
		0b101 -0b11 1_000 +12 1.10 1.0 1e3 1e400 .5 5. -0 2024-01-02 2024-01-02T03:04:05Z 12:30:45
		9007199254740993 -9223372036854775808 18446744073709551615 99999999999999999999 "yes" '0644' = 1.2.3 v1`)
	scalars = append(scalars, "!!str 12", "!!str yes", `!!int "12"`, "!!float 1", "!!bool yes",
		"!!binary aGk=", "!custom 12", "&anchor yes")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		word := make([]byte, 1+random.IntN(5))
		for i := range word {
			const alphabet = "0011789_.+-exobn"
			word[i] = alphabet[random.IntN(len(alphabet))]
		}
		scalars = append(scalars, string(word))
	}
	compared := 0
	for _, scalar := range scalars {
		for _, text := range []string{"  value: " + scalar + "\n", "  " + scalar + ": key\n"} {
			if want, err := yaml.YAMLToJSON([]byte(text)); err == nil {
				require.Equal(t, string(want), spec(t, text), text)
				compared++
			}
		}
	}
	require.Greater(t, compared, len(scalars))
}

func TestFilesThatAreNotManifestsAreSkipped(t *testing.T) {
	bundle := files{
		"app.YAML": configMap("a"), "sub/b.yml": configMap("b"), "._app.yaml": "\x00\x05", "__MACOSX/x.yaml": "\x00",
		".ci/pipeline.yml": "steps: []", "NOTES.md": "# hi", "app.yaml~": configMap("old"),
	}
	require.Equal(t, []string{"ConfigMap/a", "ConfigMap/b"}, names(t, bundle, "."))
	out, _ := bundle.render(t, render.Settings{})
	skipped := []string{"._app.yaml", ".ci/pipeline.yml", "NOTES.md", "__MACOSX/x.yaml", "app.yaml~"}
	require.Equal(t, skipped, out.Skipped)
}

func TestOnlyFilesAtThePathAreRead(t *testing.T) {
	bundle := files{
		"north/a.yaml":      configMap("a"),
		"north-east/b.yaml": configMap("b"),
		".deploy/c.yaml":    configMap("c"),
		"values.yaml":       "a: b",
	}
	require.Equal(t, []string{"ConfigMap/a"}, names(t, bundle, "./north/"))
	require.Equal(t, []string{"ConfigMap/b"}, names(t, bundle, "north-east/b.yaml"))
	require.Equal(t, []string{"ConfigMap/c"}, names(t, bundle, ".deploy"))
	_, err := bundle.render(t, render.Settings{Path: "south"})
	refusal := problem.From(err, "")
	require.Equal(t, problem.EmptyBundle, refusal.Code)
	require.Contains(t, refusal.Message, `"south"`)
	require.Contains(t, refusal.Hint, ".deploy, north, north-east, values.yaml")
}

func TestJSON(t *testing.T) {
	// YAML would refuse the surrogate pair, and fold the line at U+0085.
	const object = `{
	"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"},
	"data": {"on": "\ud83e\uded0 \/` + "\u0085" + `"}, "n": [9007199254740993, null, true]}
`
	const want = `{"apiVersion":"v1","data":{"on":"🫐 /` + "\u0085" + `"},"kind":"ConfigMap",` +
		`"metadata":{"name":"a"},"n":[9007199254740993,null,true]}`
	for _, name := range []string{"a.json", "a.yaml"} {
		out, err := files{name: object}.render(t, render.Settings{})
		require.NoError(t, err)
		require.Equal(t, want, string(out.Manifests[0].JSON))
	}
}

func TestAPublishedManifestRendersWhateverItsExtension(t *testing.T) {
	const object = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "%s"}}` + "\n"
	for _, content := range []string{fmt.Sprintf(object+object, "a", "b"), configMap("a") + "---\n" + configMap("b")} {
		for _, name := range []string{"a.json", "a.yaml"} {
			out, err := files{name: content}.render(t, render.Settings{})
			require.NoError(t, err, name)
			require.Len(t, out.Manifests, 2, name)
		}
	}
}

func aliasBomb() string {
	text := configMap("a") + "l0: &l0 [a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("l%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d, ", i-1), 9))
	}
	return text
}

func TestInvalidManifestsAreRefused(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"no separator": {
			files{"a.yaml": configMap("a") + configMap("b")},
			`a.yaml:5: the key "apiVersion" is repeated; hint: remove one of the two keys; ` +
				"if they belong to two Kubernetes objects, put a --- line",
		},
		"equal once read": {
			files{"a.yaml": configMap("a") + "data: {on: a, 'true': b}"},
			`the key "true" is repeated`,
		},
		"repeated in JSON": {
			files{"a.json": "{\"kind\": \"A\",\n\"kind\": \"B\"}"},
			`a.json:2: the key "kind" is repeated`,
		},
		"end, no start": {files{"a.yaml": configMap("a") + "...\n" + configMap("b")}, "a.yaml:5: invalid YAML"},
		"misspelt items": {
			files{"a.yaml": "{apiVersion: v1, kind: List, item: []}"},
			"the List has no list of items",
		},
		"alias bomb":      {files{"a.yaml": aliasBomb()}, "aliases expand to more than"},
		"alias in itself": {files{"a.yaml": configMap("a") + "a: &a [*a]"}, "nested more than"},
		"not a manifest": {
			files{"a.yaml": configMap("a"), "values.yaml": "\nreplicas: 2"},
			"values.yaml:2: the document has no apiVersion",
		},
		"a list": {files{"a.yaml": "- a"}, "a.yaml:1: the YAML document is a list"},
		"twice": {
			files{"a.yaml": configMap("a"), "b.yaml": configMap("a")},
			"defined twice, in a.yaml:1 and in b.yaml:1",
		},
		"twice, with a variable": {
			files{"a.yaml": configMap("a"), "b.yaml": configMap("a") + "data:\n  a: ${{ site.x }}"},
			"defined twice",
		},
		"misspelt header": {
			files{"a.yaml": configMap("a") + "---\napiversion: v1\nkind: Secret"},
			"a.yaml:6: the document has no apiVersion",
		},
		"nothing":          {files{"a.yaml": "# nothing\n---\n"}, "found no objects"},
		"no name":          {files{"a.yaml": "{apiVersion: v1, kind: ConfigMap}"}, "has no metadata.name"},
		"number as a name": {files{"a.yaml": configMap("0421")}, "metadata.name is not a string"},
		"name with a path": {files{"a.yaml": configMap("../b")}, `metadata.name "../b"`},
		"number as a label": {
			files{"a.yaml": configMap("a") + "  labels: {v: 1.0}"},
			"metadata.labels.v is not a string",
		},
		"tabs":                {files{"a.yaml": "apiVersion: v1\nmetadata:\n\tname: a"}, "a.yaml:3: invalid YAML"},
		"Latin-1":             {files{"a.yaml": configMap("a") + "# bl\xe5"}, "a.yaml:5: the text is not valid UTF-8"},
		"cut JSON":            {files{"a.json": `{"kind": "A", `}, "a.json:1: invalid JSON"},
		"template":            {files{"a.yaml": configMap("{{ .Name }}")}, "render the template"},
		"kustomization":       {files{"base/kustomization.yaml": "resources: []"}, "set path to base"},
		"secret as an alias":  {files{"a.yaml": secret + "stringData:\n  a: *hunter2"}, "a.yaml:5: invalid YAML"},
		"secret as a number":  {files{"a.yaml": secret + "stringData: {pin: 4242}"}, "stringData.pin is not a string"},
		"secret not encoded":  {files{"a.yaml": secret + "data: {a: hunter2!}"}, "data.a is not base64"},
		"secret with bad tag": {files{"a.yaml": secret + "stringData: {a: !!int hunter2}"}, "not a valid !!int"},
	} {
		err := c.files.vet(t)
		require.ErrorContains(t, err, c.want, name)
		require.NotRegexp(t, "hunter2|4242", err.Error(), name)
	}
}
