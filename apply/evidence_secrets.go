package apply

import (
	"encoding/json"
	"slices"
	"strings"
)

// minMaskedLength keeps a Secret's short values, such as a port or a user's name, from garbling a log.
const minMaskedLength = 8

// secretsInLogs returns what to mask in a container's output. Request.Secrets lacks the values that only Secrets have,
// since no message of the cluster quotes those. But a container reads them, and may print any of their lines.
func secretsInLogs(req Request) []string {
	secrets := slices.Clone(req.Secrets)
	add := func(value string) {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minMaskedLength {
				secrets = append(secrets, line)
			}
		}
	}
	for _, m := range req.Manifests {
		var secret struct {
			Kind       string
			Data       map[string][]byte
			StringData map[string]string
		}
		if json.Unmarshal(m.JSON, &secret) != nil || secret.Kind != "Secret" {
			continue
		}
		for _, value := range secret.Data {
			add(string(value))
		}
		for _, value := range secret.StringData {
			add(value)
		}
	}
	return secrets
}
