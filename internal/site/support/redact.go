package support

import (
	"bytes"
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/site/config"
)

const redacted = "REDACTED"

// shownKeys are the keys whose values are shown. All other values are masked,
// so that a misspelt key, or a key of a later release, gives nothing away.
var shownKeys = strings.Fields(`
	siteFrom sitePrefix disabledActions maxAppHold
	site stateDir kubeconfig keys rootKeys keyList logLevel logFormat listen plainHTTP caFile certFile keyFile
	name url semver minSignatures signedName insecureSkipVerify allowDowngrade interval resyncInterval keep
	path namespace createNamespace inventoryPolicy serviceAccount dryRun window cron duration timeZone
	dependsOn wait timeout healthyFor rollback
	variableFiles decryptionKeys substitute releaseName valuesFiles renderTimeout renderMemory
	kind group condition failedCondition field healthy failed prune pruneTimeout prunePropagation maxPrune
	image imagePullPolicy mountPath readOnly type cpu memory hostNetwork`)

// parentKeys are the keys below which shownKeys applies. Below any other key, every value is masked.
var parentKeys = strings.Fields(`
	defaults bundles channels helm registries window healthChecks
	metadata spec containers resources requests limits volumes volumeMounts hostPath env`)

// redactFile returns a YAML file without its comments, and with only the values of shownKeys.
func redactFile(path string) []byte {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	var root yaml.Node
	if decoded, bad := text.Decode(raw); bad != nil || yaml.Unmarshal(decoded, &root) != nil {
		return []byte("# This file was left out: it is not valid YAML, so its secrets cannot be redacted.\n")
	}
	redact(&root, "")
	out, _ := yaml.Marshal(&root) // After an error the file is left out.
	return out
}

// redact masks a node in place. key is the mapping key that the node is under, or "" at the top level.
func redact(node *yaml.Node, key string) {
	node.HeadComment = ""
	node.LineComment = ""
	node.FootComment = ""
	if node.Kind == yaml.ScalarNode && (!slices.Contains(shownKeys, key) || mayHoldLogin(node.Value)) {
		node.SetString(redacted)
	}
	if node.Style&yaml.TaggedStyle != 0 || node.Anchor != "" || node.Kind == yaml.AliasNode {
		redactMarks(node)
	}
	for i, inner := range node.Content {
		switch {
		case node.Kind != yaml.MappingNode:
			redact(inner, key)
		case i%2 == 0 && (key == "registries" || isFieldName(inner, node.Content[i+1])):
			redact(inner, "name") // Treating the key like the value of "name" shows it.
		case i%2 == 0:
			redact(inner, redacted)
		case key == "registries":
			redact(inner, "") // The key is a host name, and the keys below it count as top-level.
		case key != "" && !slices.Contains(parentKeys, key):
			redact(inner, redacted)
		default:
			redact(inner, cmp.Or(node.Content[i-1].Value, redacted))
		}
	}
}

// redactMarks hides a tag and an anchor: an unquoted password that starts with ! or & is read as one.
func redactMarks(node *yaml.Node) {
	if node.Style&yaml.TaggedStyle != 0 {
		node.Tag = "!" + redacted
	}
	if node.Anchor != "" {
		node.Anchor = redacted
	}
	if node.Kind == yaml.AliasNode {
		node.Value = redacted
	}
}

// isFieldName is false for a key that may be a value which has lost its quotes, or the space before it.
func isFieldName(key, value *yaml.Node) bool {
	return key.Value == "<<" || (mask.IsName(key.Value) && value.ShortTag() != "!!null")
}

// mayHoldLogin allows for a login with no scheme before it, and for one with spaces.
func mayHoldLogin(value string) bool {
	at := strings.LastIndex(value, "@")
	if at < 0 || strings.HasPrefix(value, "git+ssh://git@") && strings.Count(value, "@") == 1 {
		return false
	}
	isPinned := strings.HasPrefix(value[at:], "@sha256:") && strings.Count(value, "@") == 1
	return !isPinned && strings.Contains(value[:at], ":")
}

// secretPatterns match text that looks like a secret.
var secretPatterns = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|$)`), redacted},
	{regexp.MustCompile(`AGE-SECRET-KEY-[0-9A-Z-]+`), redacted},
	{regexp.MustCompile(`(://[^\s"?]*\?)[^\s"\\]+`), "${1}" + redacted},
	{regexp.MustCompile(`\b(Bearer|Basic) [\w.~+/=-]{8,}`), "$1 " + redacted},
	{regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`), redacted},
}

// scrubber returns a function that removes secrets. It is a second defence: no secret should be in a log or a status.
func scrubber(configFile string) func([]byte) []byte {
	secrets := knownSecrets(configFile)
	return func(content []byte) []byte {
		for _, secret := range secrets {
			content = bytes.ReplaceAll(content, []byte(secret), []byte(redacted))
		}
		content = []byte(mask.Logins(string(content), redacted))
		for _, secret := range secretPatterns {
			content = secret.pattern.ReplaceAll(content, []byte(secret.with))
		}
		return content
	}
}

// minSecretLength excludes a password such as "a". Masking each "a" would ruin the archive, and reveal the password.
const minSecretLength = 6

func knownSecrets(configFile string) (secrets []string) {
	cfg, err := config.Load(configFile)
	if err != nil {
		cfg = &config.Config{}
	}
	for _, registry := range cfg.Registries {
		raw, _ := os.ReadFile(registry.PasswordFile) // A registry may have no password.
		password, _ := text.Decode(raw)
		secrets = append(secrets, strings.TrimSpace(string(password)))
	}
	if cfg.Report != nil && cfg.Report.Webhook != nil {
		token, _ := cfg.Report.Token() // A webhook may have no token.
		secrets = append(secrets, token, cfg.Report.Webhook.RequestURI())
	}
	for _, cluster := range cfg.Clusters() {
		if rest, err := cluster.Load(); err == nil {
			secrets = append(secrets, rest.BearerToken, rest.Password)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecretLength })
}
