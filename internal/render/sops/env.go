package sops

import (
	"regexp"
	"strings"

	"github.com/tender-edge/tender/internal/base/text"
)

var envStanza = regexp.MustCompile(`^sops_(?:key_groups__list_(\d+)__map_)?age__list_\d+__map_enc$`)

func envMetadata(data []byte) (m metadata) {
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		switch {
		case key == "sops_mac":
			m.MAC = value
		case key == "sops_lastmodified":
			m.LastModified = value
		case key == "sops_mac_only_encrypted":
			m.MACOnlyEncrypted = value == "true"
		case strings.HasPrefix(key, "sops_key_groups__list_1__"):
			m.KeyGroups = make([]keyGroup, 2)
		case envStanza.MatchString(key):
			_, recipient, _ := strings.Cut(string(data), strings.TrimSuffix(key, "enc")+"recipient=")
			recipient, _, _ = strings.Cut(recipient, "\n")
			m.Age = append(m.Age, stanza{recipient, strings.ReplaceAll(value, `\n`, "\n")})
		}
	}
	return m
}

func (o *Opener) openEnv(data []byte) ([]byte, *text.Error) {
	d, bad := o.newDecrypter(envMetadata(data))
	if bad != nil {
		return nil, bad
	}
	var out []byte
	for i, line := range strings.Split(string(data), "\n") {
		key, content, _ := strings.Cut(line, "=")
		switch {
		case line == "" || strings.HasPrefix(key, "sops_"):
			continue
		case line[0] == '#':
			line = d.decryptComments(line, ":")
		case strings.HasPrefix(content, Mark):
			found, bad := d.decryptValue(content, key+":", i+1)
			if bad != nil {
				return nil, bad
			}
			line = key + "=" + strings.ReplaceAll(found.text, "\n", `\n`)
		default:
			d.addClear(strings.ReplaceAll(content, `\n`, "\n"))
		}
		out = append(append(out, line...), '\n')
	}
	return out, d.checkMAC()
}

// decryptComments decrypts comment lines. A line that does not decrypt stays as it is, as in SOPS.
func (d *decrypter) decryptComments(block string, keyPaths ...string) string {
	lines := strings.Split(block, "\n")
	for i, line := range lines {
		for _, keyPath := range keyPaths {
			if found, ok := d.decrypt(strings.TrimPrefix(line, "#"), keyPath); ok {
				lines[i] = "#" + found.text
			}
		}
	}
	return strings.Join(lines, "\n")
}
