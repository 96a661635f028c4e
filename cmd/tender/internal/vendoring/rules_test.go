package vendoring

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

var versions = strings.Fields("0.9.0 1.0.0+a 1.0.0+b 1.2 1.2.5 1.9.0 v1.10.0 2.0.0 2.1.0-rc.1 3.0.0 4.0.0-rc.1 nightly")

func TestPick(t *testing.T) {
	for wanted, want := range map[string]string{
		"": "3.0.0", "*": "3.0.0", ">=0.0.0-0": "4.0.0-rc.1", "1.x": "v1.10.0", "1.10.0": "v1.10.0", "v2.0.0": "2.0.0",
		"^2.0.0": "2.0.0", "^2.0.0-0": "2.1.0-rc.1", "1.2": "1.2", "~1.2": "1.2.5", "1.0.0+a": "1.0.0+a",
		"1.0.0": "1.0.0+b", ">=1, <1.9": "1.2.5", "0.x || 2.x": "2.0.0", "nightly": "nightly", "4.x": "", "latest": "",
	} {
		assert.Equal(t, want, pick(versions, wanted), wanted)
		if want != "" {
			assert.True(t, chartfolder.Allows(wanted, want), "the lock must fit %q", wanted)
		}
	}
	assert.Equal(t, "1.9.0", pick([]string{"v1.9.0", "1.9.0"}, "1.x"))
}

func TestNearest(t *testing.T) {
	for wanted, want := range map[string]string{
		"0.1.0":      "0.9.0 1.0.0+a 1.0.0+b 1.2 1.2.5 1.9.0",
		"~1.3":       "1.0.0+b 1.2 1.2.5 1.9.0 v1.10.0 2.0.0",
		"9.x":        "1.2 1.2.5 1.9.0 v1.10.0 2.0.0 3.0.0",
		"4.0.0-rc.2": "1.9.0 v1.10.0 2.0.0 2.1.0-rc.1 3.0.0 4.0.0-rc.1",
	} {
		assert.Equal(t, strings.Fields(want), nearest(versions, wanted), wanted)
	}
	assert.Equal(t, []string{"1.0.0-rc.1"}, nearest([]string{"1.0.0-rc.1"}, ""))
	assert.Empty(t, nearest(nil, "1.x"))
}

func TestTheDefaultRangeEndsBeforeABreakingVersion(t *testing.T) {
	for _, c := range []struct{ version, inside, outside string }{
		{"1.2.3", "1.9.0", "2.0.0"}, {"v1.2.3+build.7", "v1.3.0", "1.2.2"}, {"0.4.1", "0.4.9", "0.5.0"},
		{"1.2", "1.3", "2.0"},
	} {
		within := compatibleRange(c.version)
		assert.True(t, chartfolder.Allows(within, c.version) && chartfolder.Allows(within, c.inside), within)
		assert.False(t, chartfolder.Allows(within, c.outside), within)
	}
}

func TestReadIndex(t *testing.T) {
	const block = "apiVersion: v1\nentries:\n" +
		"  db:\n  - description: |\n      web:\n      - version: 9\n    version: 3\n" +
		"  web:\n  # a comment\n  - version: 1.10\n\n    urls: [a.tgz]\n  zoo: []\ngenerated: today\n"
	for name, index := range map[string]string{
		"block":                   block,
		"Windows":                 "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"),
		"another chart is broken": strings.Replace(block, "version: 3", "version: [", 1),
		"indented": "---\nentries:\n    db: []\n    \"web\":\n        -\n            version: '1.10'\n" +
			"            urls:\n                - a.tgz\n    zoo: []\n",
		"anchor": "entries:\n  db:\n  - urls: &a [a.tgz]\n  web:\n  - {version: 1.10, urls: *a}\n  zoo: []\n",
		"flow":   "entries: {db: [], zoo: [], web: [{version: 1.10, urls: [a.tgz]}]}",
		"JSON":   `{"entries": {"db": 3, "zoo": [], "web": [{"version": "1.10", "urls": ["a.tgz"]}]}}`,
	} {
		entries, names, err := readIndex([]byte(index), "web")
		require.NoError(t, err, name)
		assert.Equal(t, []indexEntry{{Version: "1.10", URLs: []string{"a.tgz"}}}, entries, name)
		assert.Equal(t, []string{"db", "web", "zoo"}, names, name)
		entries, _, err = readIndex([]byte(index), "missing")
		require.NoError(t, err, name)
		assert.Empty(t, entries, name)
	}
	for _, index := range []string{"", "<html>Log in</html>", `{"error": "no"}`, "entries:\n  web: [\n"} {
		_, _, err := readIndex([]byte(index), "web")
		assert.ErrorIs(t, err, errNoIndex, index)
	}
}

func BenchmarkReadIndex(b *testing.B) {
	index := []byte("apiVersion: v1\nentries:\n")
	for chart := range 200 {
		index = fmt.Appendf(index, "  chart%d:\n", chart)
		for version := range 200 {
			index = fmt.Appendf(index, "  - version: 1.%d.0\n    urls: [a.tgz]\n    keywords:\n%s",
				version, strings.Repeat("    - one of the many lines of an entry\n", 30))
		}
	}
	b.SetBytes(int64(len(index)))
	b.ReportAllocs()
	for b.Loop() {
		entries, _, err := readIndex(index, "chart100")
		require.NoError(b, err)
		require.Len(b, entries, 200)
	}
}

func parseURL(t *testing.T, text string) *url.URL {
	parsed, err := url.Parse(text)
	require.NoError(t, err)
	return parsed
}

func TestArchiveURL(t *testing.T) {
	base := parseURL(t, "https://a.invalid/x/charts?token=t").JoinPath("/")
	for listed, want := range map[string]string{
		"web.tgz":                   "https://a.invalid/x/charts/web.tgz?token=t",
		"../files/web-1%2B2.tgz":    "https://a.invalid/x/files/web-1%2B2.tgz?token=t",
		"/web.tgz":                  "https://a.invalid/web.tgz?token=t",
		"//b.invalid/web.tgz":       "https://b.invalid/web.tgz",
		"https://b.invalid/web?v=1": "https://b.invalid/web?v=1",
	} {
		got, err := archiveURL(base, listed)
		require.NoError(t, err)
		assert.Equal(t, want, got.String())
	}
}

func TestIsSameServer(t *testing.T) {
	for _, c := range []struct {
		own, other string
		want       bool
	}{
		{"https://a.invalid/x", "https://A.invalid:443/y", true},
		{"http://a.invalid", "https://a.invalid", true},
		{"https://a.invalid", "http://a.invalid", false},
		{"https://a.invalid", "http://a.invalid:443", false},
		{"https://a.invalid", "https://a.invalid:8443", false},
		{"https://a.invalid", "https://files.a.invalid", false},
	} {
		assert.Equal(t, c.want, isSameServer(parseURL(t, c.own), parseURL(t, c.other)), c.other)
	}
}

func TestHelmFiles(t *testing.T) {
	for _, c := range []struct{ goos, variable, repositories, logins string }{
		{"linux", "", "/home/.config/helm/repositories.yaml", "/home/.config/helm/registry/config.json"},
		{"darwin", "", "/home/Library/Preferences/helm/repositories.yaml",
			"/home/Library/Preferences/helm/registry/config.json"},
		{"windows", "APPDATA", "/set/helm/repositories.yaml", "/set/helm/registry/config.json"},
		{"darwin", "XDG_CONFIG_HOME", "/set/helm/repositories.yaml", "/set/helm/registry/config.json"},
		{"linux", "HELM_CONFIG_HOME", "/set/repositories.yaml", "/set/registry/config.json"},
		{"linux", "HELM_REPOSITORY_CONFIG", "/set", "/home/.config/helm/registry/config.json"},
		{"linux", "HELM_REGISTRY_CONFIG", "/home/.config/helm/repositories.yaml", "/set"},
	} {
		env := map[string]string{"HOME": "/home", c.variable: "/set"}
		repositories, logins := helmFiles(c.goos, func(name string) string { return env[name] })
		assert.Equal(t, []string{c.repositories, c.logins}, []string{repositories, logins})
	}
}

func TestOpenArchiveRefusesWhatIsNoChartOrIsTooLarge(t *testing.T) {
	const chartFile = "name: web\nversion: 1.0.0\n"
	pack := func(files map[string][]byte) []byte {
		var out bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		archive := tar.NewWriter(zip)
		for name, content := range files {
			require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
			_, err := archive.Write(content)
			require.NoError(t, err)
		}
		require.NoError(t, errors.Join(archive.Close(), zip.Close()))
		return out.Bytes()
	}
	with := func(name string, content []byte) []byte {
		return pack(map[string][]byte{"web/Chart.yaml": []byte(chartFile), name: content})
	}
	half := with("web/half", make([]byte, maxChartBytes/2))
	deep := with("web/values.yaml", nil)
	_, m, err := openArchive(deep)
	require.NoError(t, err)
	assert.Equal(t, metadata{Name: "web", Version: "1.0.0"}, m)
	for range maxChartDepth + 1 {
		deep = with("web/charts/inner.tgz", deep)
	}
	large := pack(map[string][]byte{"web/charts/a.tgz": half, "web/charts/b.tgz": half})
	for _, archive := range [][]byte{deep, large} {
		_, _, err := openArchive(archive)
		require.ErrorIs(t, err, errTooLarge)
	}
	for name, archive := range map[string][]byte{
		"page": []byte("<html>"), "cut": half[:len(half)/2], "no Chart.yaml": pack(map[string][]byte{"web/a": nil}),
		"outside":         with("web/../../a", nil),
		"path as name":    pack(map[string][]byte{"web/Chart.yaml": []byte("name: ../web\nversion: 1.0.0\n")}),
		"two top folders": with("other/Chart.yaml", []byte(chartFile)),
	} {
		_, _, err := openArchive(archive)
		assert.Error(t, err, name)
	}
}

func TestMissingDependencies(t *testing.T) {
	const (
		one = "dependencies: [{name: db, version: 1.x}]"
		two = "dependencies: [{name: db, version: 1.x}, {name: db, version: '*', alias: b}]"
	)
	db := func(version string) string { return "name: db\nversion: " + version }
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"missing":       {map[string]string{"Chart.yaml": one}, "1.x"},
		"present":       {map[string]string{"Chart.yaml": one, "charts/any/Chart.yaml": db("1.0.0")}, ""},
		"hidden":        {map[string]string{"Chart.yaml": one, "charts/_db/Chart.yaml": db("1.0.0")}, "1.x"},
		"wrong version": {map[string]string{"Chart.yaml": one, "charts/db/Chart.yaml": db("2.0.0")}, ""},
		"one of two":    {map[string]string{"Chart.yaml": two, "charts/db/Chart.yaml": db("2.0.0")}, "1.x"},
		"stale lock": {map[string]string{
			"Chart.yaml": one, "Chart.lock": "dependencies: [{name: db, version: 0.1.0}]",
		}, "1.x"},
		"locked aliases": {map[string]string{
			"Chart.yaml": two, "Chart.lock": "dependencies: [{name: db, version: 1.1.0}, {name: db, version: 2.0.0}]",
		}, "1.1.0 2.0.0"},
		"apiVersion v1": {map[string]string{
			"requirements.yaml": one, "requirements.lock": "dependencies: [{name: db, version: 1.1.0}]",
		}, "1.1.0"},
	} {
		chart := helm.Chart{}
		for file, content := range c.files {
			chart[file] = []byte(content)
		}
		missing, err := missingDependencies(chart, func(string) {})
		require.NoError(t, err)
		var got []string
		for _, d := range missing {
			got = append(got, d.Version)
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}

func TestJudge(t *testing.T) {
	unmatched := func(isGuess bool, lines []int, line int) *trial {
		return &trial{Trial: render.Trial{IsGuess: isGuess, Unmatched: []render.Unmatched{{Line: line}}}, lines: lines}
	}
	failed := func(code string) *trial { return &trial{err: problem.New(code, "failed")} }
	now, earlier := []int{5, 8}, []int{8, 11}
	for name, c := range map[string]struct {
		trial, previous *trial
		code            string
		warns           bool
	}{
		"good":                 {&trial{}, nil, "", false},
		"unmatched":            {unmatched(false, now, 8), nil, problem.InvalidManifest, false},
		"unmatched before too": {unmatched(false, now, 8), unmatched(false, now, 8), problem.InvalidManifest, false},
		"a guess":              {unmatched(true, now, 8), nil, "", true},
		"a guess, as before":   {unmatched(true, now, 8), unmatched(true, earlier, 11), "", true},
		"a guess, but lost":    {unmatched(true, now, 8), unmatched(true, earlier, 8), problem.InvalidManifest, false},
		"does not render":      {failed(problem.RenderFailed), nil, "", true},
		"rendered before":      {failed(problem.RenderFailed), &trial{}, problem.RenderFailed, false},
		"a faulty folder":      {failed(problem.InvalidVariable), nil, problem.InvalidVariable, false},
	} {
		warnings, err := judge(*c.trial, func() *trial { return c.previous })
		assert.Equal(t, c.warns, len(warnings) > 0, name)
		assert.True(t, (err == nil && c.code == "") || problem.Is(err, c.code), "%s: %v", name, err)
	}
}

func TestEditSpecFileChangesOnlyItsOwnLines(t *testing.T) {
	const rest = "\n# mine\npatches:\n    -   patch: |\n            version: 1\n"
	const web = "chart: web\nrepo: https://a.invalid\n"
	const oci = "chart: oci://a.invalid/web\n"
	for _, c := range []struct{ before, after string }{
		{web + "version: 1.x # why\n", web + "version: '>=2 <3' # why\n"},
		{web, web + "version: \"1.10\"\nverify:\n  keyring: k.asc\nreleaseName: shop\n"},
		{"chart: web\nrepo: https://a.invalid # old\n", oci + "# old\n"},
		{"# top\n" + oci + "version: 1.x\n", "# top\n" + web + "version: 1.x\n"},
		{oci + "verify:\n    # theirs\n    key: a\n", oci + "verify:\n    keyring: b\n    # theirs\n    key: a\n"},
		{oci + "verify: {key: a}\n", oci + "verify:\n  key: a\n  keyring: b\n"},
		{"---\nversion: 1.x\n" + oci, "---\nversion: 2.x\n" + oci},
	} {
		for _, variant := range []func(string) string{
			func(text string) string { return text + rest },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text+rest, "\n", "\r\n") },
		} {
			old, err := chartfolder.ParseSpec("old", []byte(variant(c.before)))
			require.NoError(t, err)
			spec, err := chartfolder.ParseSpec("new", []byte(variant(c.after)))
			require.NoError(t, err)
			got, err := editSpecFile([]byte(variant(c.before)), old, spec)
			require.NoError(t, err, c.before)
			assert.Equal(t, variant(c.after), string(got))
		}
	}
	old := chartfolder.Spec{Chart: "oci://a.invalid/web", Version: "1.x", SkipCRDs: true}
	spec := old
	spec.Version = "2.x"
	_, err := editSpecFile([]byte("{chart: 'oci://a.invalid/web', version: 1.x, skipCRDs: true}"), old, spec)
	require.Error(t, err, "an edit that would lose a key is refused")
}
