package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func hintIn(t *testing.T, err error) string {
	t.Helper()
	var bad *Error
	require.ErrorAs(t, err, &bad)
	return bad.Hint
}

func TestHintsForUnknownKeysInAConfig(t *testing.T) {
	for _, c := range []mistake{
		{"    download: {}", "download belongs at the top level;"},
		{"keep: 3", "keep belongs in a bundle;"},
		{"window: always", "window belongs in a bundle or under download;"},
		{"rateLimit: 1MB", "rateLimit belongs under download;"},
		{"    values: {a: 1}", "values belongs under a bundle's helm;"},
		{"    username: me", "username belongs under a host in registries;"},
		{"    rollout: {}", "move rollout to a channel file"},
		{"    selector: a=b", "move selector to a channel file"},
		{"reports: {}", `did you mean "report"?`},
		{"    ignoreFields: [{path: spec.replicas}]", `did you mean "paths"?`},
		{"registries: {r.example: {password: hunter2}}", "save the value in a file, and set passwordFile"},
		{"report: {token: hunter2}", "save the value in a file, and set tokenFile"},
		{"password: hunter2", "passwordFile under registries"},
		{"hunter2: x", "docs/reference/config.md"},
	} {
		_, err := Load(writeConfig(t, minimalConfig+c.text))
		require.Contains(t, hintIn(t, err), c.want, c.text)
		require.NotContains(t, hintIn(t, err), "hunter2")
	}
}

func TestHintsForUnknownKeysInAChannelFile(t *testing.T) {
	const pos = "bundles:\n- name: pos\n  url: oci://r.example/pos:1\n"
	for _, c := range []mistake{
		{"postQuantum: false", "move postQuantum to each site's config"},
		{"  download: {}", "download belongs at the top level;"},
		{"rateLimit: 1kB/s", "rateLimit belongs under download;"},
		{"defaults: {}", "move defaults to each site's config"},
		{"keys: [k.pub]", "set keys in each site's config"},
		{"  keys: [k.pub]", "set keys in each site's config"},
		{"  semver: 1.x", "a tag or a digest in url"},
		{"  key: k.pub", `"keys", which a channel cannot set`},
		{"report: oci://r.example/reports", `did you mean "reports"?`},
		{"timeout: 1m", "timeout belongs in a bundle;"},
		{"  groups: []", "groups belongs at the top level;"},
		{"  percent: 10", "percent belongs under a bundle's rollout or in an item of rings;"},
		{"selector: a=b", "selector belongs in a bundle, in an item of groups or in an item of rings;"},
		{"  rollout: {site: a}", `did you mean "sites"?`},
		{"nonsense: x", "docs/reference/fleet.md"},
	} {
		_, err := ParseChannel("c.yaml", []byte(pos+c.text))
		require.Contains(t, hintIn(t, err), c.want, c.text)
	}
}

func TestNoHintSendsAKeyToWhereItAlreadyIs(t *testing.T) {
	for format, parse := range map[fileFormat]func(text string) error{
		configFormat: func(text string) error {
			_, err := Parse("config.yaml", []byte(text))
			return err
		},
		channelFormat: func(text string) error {
			_, err := ParseChannel("c.yaml", []byte(text))
			return err
		},
	} {
		own := map[fileFormat][]place{configFormat: configPlaces(), channelFormat: channelPlaces()}[format]
		for _, p := range append(configPlaces(), channelPlaces()...) {
			for key := range p.fields {
				if _, isKnown := own[0].fields[key]; !isKnown {
					require.NotContains(t, hintIn(t, parse(key+": x")), "at the top level", key)
				}
				if _, isKnown := own[1].fields[key]; !isKnown {
					require.NotContains(t, hintIn(t, parse("bundles: [{"+key+": x}]")), "belongs in a bundle", key)
				}
			}
		}
	}
}

func TestEveryDocumentedKeyHasAPlace(t *testing.T) {
	for _, fields := range fieldsByHeading() {
		for key := range fields {
			require.NotEmpty(t, placesOf(key, configPlaces()), key)
		}
	}
}

func TestHintsFitTheirKey(t *testing.T) {
	for _, c := range []mistake{
		{"keyList: oci://r.example/shops", "shops:keys"},
		{"    keep: 40000", "32767"},
		{"site: -a", "starting with a letter or a digit"},
		// The nearest name is the bundle's own, which would be a cycle.
		{"    dependsOn: [pso]", "remove its name from dependsOn"},
	} {
		_, err := Load(writeConfig(t, minimalConfig+c.text))
		require.Contains(t, hintIn(t, err), c.want, c.text)
	}
}

func TestAFileThatAFlagNamesGetsNoHintAboutPods(t *testing.T) {
	_, _, err := Preview("", "pos", &StandIn{Name: "a"}, Overrides{ValuesFiles: []string{"./absent.yaml"}})
	require.NotContains(t, hintIn(t, err), "static pod")

	_, err = Load(writeConfig(t, minimalConfig+"    helm: {valuesFiles: [./absent.yaml]}"))
	require.Contains(t, hintIn(t, err), "static pod")
}
