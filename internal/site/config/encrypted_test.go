package config

import (
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render/variables"
)

func newToken(t *testing.T) string {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	token, err := variables.Encrypt([]byte("x"), identity.Recipient().String())
	require.NoError(t, err)
	return token.String()
}

func TestEncryptedValuesInAChannelFile(t *testing.T) {
	token := newToken(t)
	parse := func(text string) ([]byte, error) {
		text = strings.NewReplacer("TOKEN", token, "CUT", token[:100]+")", "URL", "'oci://r.invalid/a:1'").Replace(text)
		document, err := ParseChannel("c.yaml", []byte(text))
		if err != nil {
			return nil, err
		}
		return document.JSON(), nil
	}
	const forSite = "sites: {a: {pw: TOKEN}}\n"
	published, err := parse(forSite + "bundles: [{name: a, url: URL, selector: pw}]")
	require.NoError(t, err)
	require.Contains(t, string(published), `"encryptedValues":true`, "an older tender must refuse the document")
	published, err = parse("sites: {a: {pw: clear}}\nbundles: []")
	require.NoError(t, err)
	require.NotContains(t, string(published), "encryptedValues")

	for _, text := range []string{
		"variables: {pw: TOKEN}\nbundles: []",
		"groups: [{selector: a, variables: {pw: TOKEN}}]\nbundles: []",
		"bundles: [{name: a, url: URL, helm: {values: {pw: TOKEN}}}]",
		"sites: {a: {pw: &pw TOKEN}}\nvariables: {pw: *pw}\nbundles: []",
		"sites: {a: {pw: CUT}}\nbundles: []",
		forSite + "bundles: [{name: a, url: URL, selector: pw=guess}]",
		forSite + "rings: [{name: first, percent: 1, apart: pw}, {name: rest}]\nbundles: []",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, "encrypted", text)
	}
}

func TestOnlyHelmValuesAmongTheSettingsTakeAnEncryptedValue(t *testing.T) {
	head := "variables: {pw: " + newToken(t) + "}\n" + minimalConfig
	_, err := Load(writeConfig(t, head+"    helm: {values: {pw: 'u:${{ site.pw }}'}}"))
	require.NoError(t, err)
	for _, line := range []string{
		"    path: ${{ site.pw }}", "site: ${{ site.pw }}", "    helm: {valuesFiles: ['${{ site.pw }}']}",
		"    helm: {values: {pw: '${{ site.pw | base64 }}'}}",
	} {
		_, err := Load(writeConfig(t, head+line))
		assert.ErrorContains(t, err, "encrypted", line)
	}
}

func TestTheNameFromAFile(t *testing.T) {
	file := writeConfig(t, "siteFrom: name\nsitePrefix: shop-\n"+minimalConfig)
	_, err := Load(file)
	require.Error(t, err)
	for content, want := range map[string]string{"0421\r\n": "shop-0421", "\ufeff7": "shop-7", "": "", "a\nb": ""} {
		path := writeBeside(t, file, "name", content)
		c, err := Load(file)
		if want == "" {
			require.Error(t, err, content)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, want, c.Site)
		require.Contains(t, c.Files(), path)
	}
	for _, keys := range []string{"site: a\nsiteFrom: serial\n", "sitePrefix: a\n"} {
		_, err := Load(writeConfig(t, keys+minimalConfig))
		require.Error(t, err, keys)
	}
	require.Equal(t, "vmware-56-4d", nameOfSerial("/VMware-56 4d/"))
}
