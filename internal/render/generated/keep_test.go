package generated

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/problem"
)

// generator fills in templates as a chart does. $A to $D are random letters and digits, $L is more of them,
// $S has any symbols, $E is base64, $P is a PEM block, and $T is a time.
type generator struct{ *rand.Rand }

var generatedMark = regexp.MustCompile(`\$[A-Z]`)

func (g generator) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g generator) draw() map[string]string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	values := map[string]string{
		"$L": g.text(letters, 24),
		"$S": g.text(letters+` !"#%&'()*+,-./:;<=>?@[]^_{|}~`, 16),
		"$E": g.text(letters+"+/", 22) + "==",
		"$P": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(g.text(letters, 99))})),
		"$T": fmt.Sprintf("2026-01-02T03:04:05.%dZ", g.IntN(1e9)),
	}
	for _, mark := range []string{"$A", "$B", "$C", "$D"} {
		values[mark] = g.text(letters, 16)
	}
	return values
}

func fill(t *testing.T, template string, values map[string]string) (d Manifest) {
	data, err := yaml.YAMLToJSON([]byte(template))
	require.NoError(t, err)
	filled := generatedMark.ReplaceAllStringFunc(string(data), func(mark string) string {
		quoted, err := json.Marshal(values[mark])
		require.NoError(t, err)
		return string(quoted[1 : len(quoted)-1])
	})
	require.NoError(t, json.Unmarshal([]byte(filled), &d.Fields))
	return d
}

// requireKept allows a refusal, and returns it. A mark that both templates have must keep its live value.
func (g generator) requireKept(t *testing.T, before, after string) error {
	live := g.draw()
	first := g.draw()
	o := Object{[]Manifest{fill(t, after, first), fill(t, after, g.draw())}, fill(t, before, live)}
	err := Keep([]Object{o}, func(objects []Object) ([]Object, error) {
		objects[0].Renders = append(objects[0].Renders, fill(t, after, g.draw()))
		return objects, nil
	})
	for _, mark := range generatedMark.FindAllString(before, -1) {
		if err == nil {
			first[mark] = live[mark]
			continue
		}
		require.True(t, problem.Is(err, problem.RenderFailed), err)
		require.NotContains(t, err.Error(), live[mark])
	}
	require.Equal(t, fill(t, after, first).Fields, o.Renders[0].Fields, "from %s to %s", before, after)
	return err
}

func inField(text string) string { return fmt.Sprintf("{data: {file: %q}}", text) }

const (
	adminItem = "- name: admin\n  password: $A\n"
	guestItem = "- name: guest\n  password: $B\n"
)

func TestGeneratedValuesAreTakenFromTheCluster(t *testing.T) {
	cases := map[string][2]string{
		"a password":        {`{data: {a: $A, v: old}}`, `{data: {a: $A, v: new}}`},
		"a new key":         {`{data: {a: $A}}`, `{data: {a: $A, b: $B}}`},
		"a new copy":        {`{data: {a: $A}}`, `{data: {a: $A, b: "db://u:$A@db"}}`},
		"a new object":      {`{}`, `{data: {a: $A}}`},
		"a flag in front":   {`{args: ["--db=$A"]}`, `{args: [--verbose, "--db=$A"]}`},
		"flags with values": {`{args: [--db, $A]}`, `{args: [--cache, $B, --db, $A, -v]}`},
		"beside an injected variable": {
			`{env: [{name: x, value: x}, {name: a, value: $A}]}`, `{env: [{name: a, value: $A}]}`,
		},
		"items that trade ranges": {
			`{l: [{who: a, pw: $A}, {who: b, pw: $B}]}`, `{l: [{who: b, pw: $B}, {who: a, pw: $A}]}`,
		},
		"bare lines, of which one has a copy": {
			`{data: {a: $A, file: "x=1\n$A"}}`, `{data: {a: $A, file: "x=2\n$A"}}`,
		},
	}
	for name, c := range map[string][2]string{
		"a user is added above":    {"users:\n" + adminItem, "users:\n" + guestItem + adminItem},
		"a user is dropped above":  {"users:\n" + guestItem + adminItem, "users:\n" + adminItem},
		"a section is added above": {"[db]\npassword=$A\n", "[cache]\npassword=$B\n[db]\npassword=$A\n"},
		"quotes":                   {"password: $A\n", "password: \"$A\"\n"},
		"a suffix":                 {"$A", "$A!"},
		"a prefix":                 {"$A", "pw:$A"},
		"no more suffix":           {"$A!", "$A"},
		"no more prefix":           {"pw:$A", "$A"},
		"a new host":               {"db://u:$A@old/x", "db://u:$A@new.shop/x?sslmode=require"},
		"a user in a lone address": {"db://old:$A@wrong/db", "db://new:$A@right/db"},
		"other settings":           {"host=db\npassword=$A\n", "host=pg\nport=1\npassword=$A\n"},
		"settings on one line":     {"host=db password=$A", "host=pg port=1 password=$A"},
		"bare lines":               {"x=1\n$A\n$B", "x=1\n$A\n$B"},
		"a repeated key":           {"key = '$A'\nkey = '$B'", "new = 1\nkey = '$A'\nkey = '$B'"},
		"JSON":                     {`[{"pw":"$A","user":"a"}]`, `[{"pw":"$B","user":"b"},{"pw":"$A","user":"a"}]`},
		"any symbols":              {"$S", "$S"},
		"any symbols in a file":    {"v=1\npw=$S\n", "v=2\npw=$S\n"},
		"base64":                   {"v=1\npw=$E\n", "v=2\npw=$E\n"},
		"a key":                    {"$P", "# the key\n$P"},
		"a time":                   {"v=1\nat=$T\npw=$A", "v=2\nat=$T\npw=$A"},
	} {
		cases[name] = [2]string{inField(c[0]), inField(c[1])}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(1, 2))}
			for range 100 {
				require.NoError(t, g.requireKept(t, c[0], c[1]))
			}
		})
	}
}

func TestAValueThatCannotBePlacedRefusesTheRender(t *testing.T) {
	cases := map[string][2]string{
		"a renamed key":     {`{data: {old: $A}}`, `{data: {file: $A}}`},
		"an unnamed item":   {`{data: {file: [{who: a, pw: $A}]}}`, `{data: {file: [{who: b, pw: $B}]}}`},
		"a user in a flag":  {`{data: {file: [--user, a, --pw, $A]}}`, `{data: {file: [--user, b, --pw, $B]}}`},
		"a renamed setting": {inField("x=1\nold = $A"), inField("x=1\nnew = $A")},
	}
	for name, c := range map[string][2]string{
		"another user":        {adminItem, guestItem},
		"another section":     {"[db]\npassword=$A", "[cache]\npassword=$B"},
		"another user beside": {"user=admin\npassword=$A", "user=guest\npassword=$B"},
		"a tie":               {"password=$A", "password=$B\npassword=$A"},
		"a letter is added":   {"$A", "$Ax"},
		"another length":      {"password: $A", "password: '$L'"},
		"any symbols":         {"$S", "pw:$S"},
		"after a fixed value": {"# admin\npw=$A", "# admin\npw=fixed\n# guest\npw=$B"},
	} {
		cases[name] = [2]string{inField(c[0]), inField(c[1])}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(1, 2))}
			for range 20 {
				require.ErrorContains(t, g.requireKept(t, c[0], c[1]), "data.file")
			}
		})
	}
}

func TestAKeptValueNeverGoesToAnotherOwner(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	accounts := [][2]string{{"admin", "$A"}, {"guest", "$B"}, {"admin-ro", "$C"}, {"till", "$D"}}
	for _, format := range []string{
		"- name: NAME\n  password: PW\n", "- password: PW\n  username: NAME\n", "- who: NAME\n  password: PW\n",
		"[NAME]\npassword=PW\n", "NAME:\n  password: PW\n", "[[users]]\nname = 'NAME'\npassword = 'PW'\n",
		"user=NAME\npassword=PW\n", "password=PW\nuser=NAME\n", "NAME:PW\n", "NAME,PW\n", "NAME\nPW\n", "NAME:PW,",
		`{"name":"NAME","password":"PW"},`, "<user name='NAME' password='PW'/>\n", "url=db://NAME:PW@db/x\n",
		"CREATE USER NAME PASSWORD 'PW';\n", "user NAME {\npassword PW;\n}\n",
	} {
		file := func() string {
			text := []string{"", "port=1\n", "port=2\nmode=a\n"}[g.IntN(3)]
			for _, i := range g.Perm(len(accounts))[g.IntN(len(accounts)):] {
				text += strings.NewReplacer("NAME", accounts[i][0], "PW", accounts[i][1]).Replace(format)
			}
			return inField(text)
		}
		var refusals []error
		for range 100 {
			refusals = append(refusals, g.requireKept(t, file(), file()))
		}
		require.True(t, slices.Contains(refusals, nil), "every change of %q is refused", format)
	}
}

func TestASecretIsComparedDecodedAndAnnotationsAreMadeAnew(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(5, 6))}
	const secret = `{apiVersion: v1, kind: Secret, stringData: {a: $A, b: $A}}`
	const pod = `{spec: {annotations: {a: $B}}}`
	live := g.draw()
	first := g.draw()
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	liveSecret := fmt.Sprintf(`{data: {a: %q, b: %q}}`, encode(live["$A"]), encode(live["$L"]))
	objects := []Object{
		{[]Manifest{fill(t, secret, first), fill(t, secret, g.draw())}, fill(t, liveSecret, nil)},
		{[]Manifest{fill(t, pod, first), fill(t, pod, g.draw())}, fill(t, pod, live)},
	}
	newKeepPlan(objects).apply()
	require.Equal(t, map[string]any{"a": live["$A"], "b": live["$L"]}, objects[0].Renders[0].Fields["stringData"])
	require.Equal(t, fill(t, pod, first).Fields, objects[1].Renders[0].Fields)
}
