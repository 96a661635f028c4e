package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/source"
)

const least = "keys: [cosign.pub]\nbundles:\n  - name: pos\n    url: oci://registry.example.com/apps/pos:stable\n"

func write(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func TestDefaults(t *testing.T) {
	file := write(t, least)
	c, err := Load(file)
	require.NoError(t, err)
	host, _ := os.Hostname()
	require.Equal(t, []string{host, "/var/lib/tender"}, []string{c.Site, c.StateDir})
	b := c.Bundles[0]
	require.Equal(t, filepath.Join(filepath.Dir(file), "cosign.pub"), b.Keys[0].Path)
	require.Equal(t, "pos", b.SignedName)
	require.Equal(t, []time.Duration{5 * time.Minute, 12 * time.Hour}, []time.Duration{b.Interval, b.ResyncInterval})
	require.True(t, b.Wait && b.Prune && !b.InsecureSkipVerify)
	require.Equal(t, apply.Limit{Max: 50, Percent: true}, b.MaxPrune)
}

func TestValuesStayAsTypedAndLaterOnesWin(t *testing.T) {
	c, err := Load(write(t, "\uFEFF---\r\n"+strings.ReplaceAll(`site: 0421
bundles:
  - &base {name: a, url: "oci://r.example/a", semver: 1.10, wait: No, signedAnnotations: {tier: 010}}
  - {keep: 9, <<: *base, name: b, keys: /own.pub, maxPrune: 7}
defaults: {keep: 2, interval: 1m}
keys: /top.pub
registries:
  R.example:5000: {plainHTTP: true}
---
`, "\n", "\r\n")))
	require.NoError(t, err)
	a, b := c.Bundles[0], c.Bundles[1]
	require.Equal(t, []string{"0421", "1.10", "010"}, []string{c.Site, a.Semver, b.SignedAnnotations["tier"]})
	require.Equal(t, []int{2, 9}, []int{a.Keep, b.Keep})
	require.Equal(t, []string{"/top.pub", "/own.pub"}, []string{a.Keys[0].Path, b.Keys[0].Path})
	require.Equal(t, time.Minute, b.Interval)
	require.Equal(t, apply.Limit{Max: 7}, b.MaxPrune)
	require.False(t, b.Wait)
	require.Equal(t, map[string]source.Registry{"r.example:5000": {PlainHTTP: true}}, c.Registries)
}

func TestMistakesNameTheirLine(t *testing.T) {
	url := func(u string) string { return "keys: k\nbundles:\n- name: a\n  url: " + u }
	for _, c := range [][2]string{
		{least + "    intervall: 1m", `:5: unknown key "intervall" in a bundle; hint: did you mean "interval"?`},
		{least + "state_dir: /x", `:5: unknown key "state_dir" in the config; hint: did you mean "stateDir"?`},
		{least + "interval: 1m", ":5: unknown key \"interval\" in the config; hint: interval belongs to a bundle"},
		{least + "    interval: 5", `:5: interval cannot be "5"; hint: use a time with its unit`},
		{least + "    interval: -1m", ":5: interval cannot be"},
		{least + "    prune: maybe", ":5: prune cannot be"},
		{least + "    prune:", ":5: prune has no value"},
		{least + "listen: 9474", ":5: listen cannot be"},
		{least + "    ignoreFields:\n    - spec.replicas\n    - spec..x", `:7: ignoreFields cannot be "spec..x"`},
		{least + "    ignoreFields: [{kind: Job}]", ":5: a rule of ignoreFields needs paths"},
		{least + "    keep: 0", ":5: keep cannot be"},
		{least + "    maxPrune: 150%", ":5: maxPrune cannot be"},
		{least + "    path: ../x", ":5: path cannot be"},
		{least + "    inventoryPolicy: all", "use one of adopt_all, adopt_if_no_inventory, must_match"},
		{least + "    name: other", `:5: "name" is set twice; the first is on line 3`},
		{least + "    semver: 1.x", ":3: the bundle pos has both semver and a tag"},
		{least + "    semver: newest", ":5: semver cannot be"},
		{least + "  - {name: pos, url: 'oci://r.example/a:1'}", ":5: the bundle on line 3 is also named pos"},
		{least + "  - {name: Pos}", ":5: name cannot be"},
		{least + "  - {name: b}", ":5: the bundle b has no url"},
		{least + "---\nsite: x", ":6: a second YAML document"},
		{least + "\tsite: x", ": invalid YAML"},
		{least + "registries:\n  https://r.example: {}", ":6: a key under registries must be a host"},
		{least + "registries:\n  r.example: {username: me}", ":6: username and passwordFile go together"},
		{least + "registries:\n  r.example: {password: hunter2}", "passwordFile"},
		{"bundles:\n- {name: a, url: 'oci://r.example/a:1'}", ":2: the bundle a has no keys"},
		{least + "    window: Mon 2-4", `:5: window cannot be "Mon 2-4": it is neither`},
		{least + "    window: [{cron: '0 2 * * *'}]", ":5: window cannot be"},
		{least + "    dependsOn: [pso]", `:3: the bundle pos depends on "pso", which is not configured; hint: did you mean "pos"?`},
		{least + "    dependsOn: b\n  - {name: b, url: 'oci://r.example/b:1', dependsOn: pos}", "depends on itself: pos → b → pos"},
		{least + "    healthChecks: [{kind: Database, field: status.phase}]", ":5: field and healthy go together"},
		{least + "    serviceAccount: 'a:b'", ":5: serviceAccount cannot be"},
		{"bundles:\n  - name: a\n\u00a0   keep:\u00a02\n  - name: b", ": invalid YAML"},
		{"bundles:\n  name: a", ":2: bundles must be a list"},
		{url("r.example/a:1"), ":4: url: the address must start with oci://"},
		{url("oci://r.example/a"), ":3: the bundle a has no tag"},
		{url("oci://r.example/Apps:1"), `:4: url: "Apps" is not a repository`},
		{url("oci://r.example/a@sha256:abc"), ":4: url: a digest is"},
		{url("oci://me:hunter2@r.example/a:1"), ":4: url: an @"},
		{url("oci://me:hunter2@shared.example/a:1"), ":4: url: "},
		{"# nothing", ": the config is empty"},
	} {
		file := write(t, c[0])
		_, err := Load(file)
		require.ErrorContains(t, err, c[1], c[0])
		require.ErrorContains(t, err, file)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestRolloutSettings(t *testing.T) {
	c, err := Load(write(t, least+`    namespace: shop
    serviceAccount: deployer
    healthyFor: 0
    window: ["Sun 01:00-02:00 UTC", {cron: 0 2 * * *, duration: 1h, timeZone: UTC}]
    healthChecks: {kind: Database, field: .status.ready, healthy: true}
`))
	require.NoError(t, err)
	b := c.Bundles[0]
	require.Equal(t, "system:serviceaccount:shop:deployer", b.User())
	require.Equal(t, "Sun 01:00-02:00 UTC; 0 2 * * * 1h UTC", b.Window.String())
	require.Equal(t, []apply.HealthCheck{{Kind: "Database", Field: "status.ready", Healthy: []string{"true"}}}, b.HealthChecks)
	require.Zero(t, b.HealthyFor)
}

func TestMissingKeyFileNamesItsLine(t *testing.T) {
	c, err := Load(write(t, "site: a\n"+least))
	require.NoError(t, err)
	require.ErrorContains(t, c.CheckFiles(), "config.yaml:2: cannot use the key")
}

func TestStateDirOfABrokenConfig(t *testing.T) {
	file := write(t, "bundles: [\nstateDir: state # here\n\tbroken")
	require.Equal(t, filepath.Join(filepath.Dir(file), "state"), StateDir(file))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "..", path))
	require.NoError(t, err)
	return string(data)
}

func TestReferenceListsExactlyTheKeys(t *testing.T) {
	d := &decoder{}
	var known, listed []string
	for _, set := range []fields{d.topFields(&draft{}), d.bundleFields(&Bundle{}), d.downloadFields(&Download{}), d.registryFields(&Config{}, &source.Registry{}), d.checkFields(&apply.HealthCheck{}), d.ruleFields(&apply.FieldRule{}), d.helmFields(&render.Helm{}), d.channelFields(&Channel{}), d.reportFields(&Report{}), d.clusterFields(&kubeconfig.Choice{})} {
		for key := range set {
			known = append(known, key)
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(read(t, "docs/config.md"), -1) {
		listed = append(listed, row[1])
	}
	require.ElementsMatch(t, known, listed)
}

func publishedConfigs(t *testing.T) []string {
	t.Helper()
	sample := read(t, "packaging/config.yaml")
	configs := []string{sample, regexp.MustCompile(`(?m)# ( *(\w+|registry\.example\.com):)`).ReplaceAllString(strings.ReplaceAll(sample, "# default:", "# default"), "$1")}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "README.md")+read(t, "docs/config.md")+read(t, "docs/install.md")+read(t, "docs/offline.md")+read(t, "docs/git.md"), -1) {
		configs = append(configs, block[1])
	}
	require.Greater(t, len(configs), 3)
	return configs
}

func TestPublishedConfigsLoad(t *testing.T) {
	for _, text := range publishedConfigs(t) {
		_, err := Load(write(t, text))
		require.NoError(t, err, text)
	}
}

func TestRatesAndMirrors(t *testing.T) {
	for text, want := range map[string]int64{
		"50kB/s": 50_000, "1MiB/s": 1 << 20, "1.5 MB": 1_500_000, "100Ki": 102_400, "20000": 20_000, "256kbit/s": 32_000, "2Mbps": 250_000, "off": 0, "0": 0,
	} {
		c, err := Load(write(t, least+"download: {rateLimit: "+text+"}"))
		require.NoError(t, err, text)
		require.Equal(t, want, c.Download.RateLimit, text)
	}
	for _, text := range []string{"50", "50kb/s", "1m", "-1MB", "1,5MB", "fast", "1MB/h"} {
		_, err := Load(write(t, least+"download:\n  rateLimit: "+text))
		require.ErrorContains(t, err, "config.yaml:6: rateLimit cannot be", text)
	}
	c, err := Load(write(t, least+"registries: {r.example: {mirrors: [Cache.example:5000, 'https://harbor.example/hub/x/']}}"))
	require.NoError(t, err)
	require.Equal(t, []string{"cache.example:5000", "harbor.example/hub/x"}, c.Registries["r.example"].Mirrors)
	for _, text := range []string{"http://cache.example", "me:hunter2@cache.example", "cache.example/app:tag"} {
		_, err := Load(write(t, least+"registries: {r.example: {mirrors: ['"+text+"']}}"))
		require.ErrorContains(t, err, "a mirror must be a host", text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestMistakesWithGitAndClusters(t *testing.T) {
	const git = "keys: [k]\nbundles: [{name: a, url: 'git+https://h/a.git"
	for text, want := range map[string]string{
		git + "'}]":                                                      "needs one ref or else semver",
		git + "', ref: main, semver: 1.x}]":                              "needs one ref or else semver",
		git + "#main', ref: other}]":                                     "needs one ref or else semver",
		git + "', ref: --upload-pack=x}]":                                "the ref is not the name of a branch",
		git + "#main', minSignatures: 2}]":                               "a signature is by one key",
		git + "#main'}]\nrootKeys: [r]":                                  "set keyList",
		git + "#main', cluster: deck}]":                                  "name one of: default",
		"keys: [k]\nbundles: [{name: a, url: 'oci://h/a:1', ref: main}]": "its url is not a Git repository's",
		"channels: [{url: 'git+https://h/a.git#main'}]":                  "must start with oci://",
		"registries: {h: {sshKeyFile: k}}":                               "go together",
		"clusters: {default: {context: c}}":                              "give this one another name",
		"clusters: {Deck_1: {context: c}}":                               "cannot be named",
		"clusters: {deck: }":                                             "has no kubeconfig and no context",
		"clusters: {deck: {contxet: c}}":                                 "context",
	} {
		_, err := Load(write(t, text))
		require.ErrorContains(t, err, want, text)
	}
	c, err := Load(write(t, git+"', ref: 0421, cluster: deck}]\nkubeconfig: /all\nclusters: {deck: {context: c}}"))
	require.NoError(t, err)
	require.Equal(t, "git+https://h/a.git#0421", c.Bundles[0].Ref.String())
	require.Equal(t, []Cluster{{"deck", kubeconfig.Choice{Path: "/all", Context: "c"}}}, c.Clusters()[1:])
}
