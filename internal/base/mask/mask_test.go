package mask

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMentions(t *testing.T) {
	secrets := []string{"pass&word  one", "a\nb\"cd", "&&"}
	for text, want := range map[string]bool{
		`"pass\u0026word  one"`: true, "pass&word one": true, `a\nb\"cd`: true, "a && b": true,
		"password": false, "anything else": false,
	} {
		require.Equal(t, want, Mentions(text, secrets), text)
	}
}

func TestPath(t *testing.T) {
	for path, want := range map[string]string{
		"spec.containers[0].hostIPC":     "spec.containers[0].hostIPC",
		"data[DB_PASSWORD]":              "data[DB_PASSWORD]",
		"labels[app.kubernetes.io/name]": "labels[app.kubernetes.io/name]",
		"data[hunter2]":                  "data[***]",
		"data[p:word]":                   "data[***]",
		"data[a b":                       "data[***]",
		"data[91827364]":                 "data[***]",
		`env[name="x"].value`:            "env[***].value",
		".xKqPzRtw":                      ".***",
	} {
		require.Equal(t, want, Path(path, IsName))
	}
}

func TestQuotes(t *testing.T) {
	require.Equal(t, `a is ***, and b is ***`, Quotes(fmt.Sprintf("a is %q, and b is %q", `x"y\`, "z")))
}

func TestLogins(t *testing.T) {
	for text, want := range map[string]string{
		"open https://me:a/b@c#d?e%@host/x: no": "open https://***@host/x: no",
		"open https:/me:a@host/x":               "open https:/***@host/x",
		"oci://me:a@host/x@sha256:ab":           "oci://***@host/x@sha256:ab",
		"oci://host:5000/x@sha256:ab":           "oci://host:5000/x@sha256:ab",
		"git+ssh://git@host/x":                  "git+ssh://git@host/x",
		"git+ssh://git:a@host/x":                "git+ssh://***@host/x",
	} {
		require.Equal(t, want, Logins(text, Hidden))
	}
}

func TestHasMisreadLogin(t *testing.T) {
	for address, want := range map[string]bool{
		"https://me:123/abc@example.com/x":       true,
		"https://me:/abc@git/x":                  true,
		"https://me:12/a#b@example.com/x":        true,
		"https://first.last:1?abc@example.com/x": true,
		"https://tok/en@example.com/x":           true,
		"https://example.com/hook/a1@b2/c":       false,
		"https://example.com:8443/x.git#app@1.2": false,
		"ssh://git@example.com:2222/x.git":       false,
		"http://127.0.0.1:80/a@example.com/":     false,
		"file:///srv/a@example.com/x.git":        false,
	} {
		require.Equal(t, want, HasMisreadLogin(address), address)
	}
}

func TestText(t *testing.T) {
	secrets := []string{"", "e", "hunter2", "hunter2-long", "4242"}
	masked := Text(`the value "hunter2-long", xhunter2x, e/e 142420 4242`, secrets)
	require.Equal(t, `the value "***", x***x, ***/*** 142420 ***`, masked)
}
