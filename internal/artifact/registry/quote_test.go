package registry

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/stretchr/testify/require"
)

func TestARegistrysOwnWordsAreShown(t *testing.T) {
	const asJSON, asText = "application/json", "text/plain"
	for name, c := range map[string]struct{ contentType, body, want string }{
		"a detail": {
			asJSON,
			`{"errors":[{"code":"MANIFEST_INVALID","message":"manifest invalid","detail":"unknown type: a/b"}]}`,
			"(manifest invalid: unknown type: a/b)",
		},
		"a message": {
			asJSON, `{"errors":[{"code":"TAG_INVALID","message":"The tag 'a' exists"}]}`,
			"(tag invalid: The tag 'a' exists)",
		},
		"a detail with fields": {asJSON, `{"errors":[{"code":"X","detail":{"why":"quota"}}]}`, `(x: {"why":"quota"})`},
		"two errors":           {asJSON, `{"errors":[{"message":"one"},{"message":"two","detail":{}}]}`, "(one: two)"},
		"a proxy's JSON":       {asJSON, `{"message":"blocked by policy"}`, "(blocked by policy)"},
		"plain text":           {asText, "over\n  quota\n", "(over quota)"},
		"control characters":   {asText, "a\x1b[2J\u202eb", `(a\x1b[2J\u202eb)`},
		"in the code too":      {asJSON, `{"errors":[{"code":"A\u001bB"}]}`, `(a\x1bb)`},
		"a long text":          {asText, strings.Repeat("é", 1<<20), "(" + strings.Repeat("é", maxQuoteLength) + "…)"},
		"no page":              {"text/xml", "<Error/>", "Conflict"},
	} {
		r := repositoryAt(serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, c.body)
		}), Config{}, time.Second)
		_, _, err := r.Manifest(t.Context(), "tag")
		require.Error(t, err, name)
		require.True(t, strings.HasSuffix(err.Error(), c.want), "%s: %v", name, err)
	}
}

func TestARegistrysWordsNeverShowACredential(t *testing.T) {
	const password, token = `p@ss "w/rd`, "eyJhbGciOiJFUzI1NiJ9.c2VjcmV0LWNsYWltcw.c2lnbmF0dXJl"
	passwordFile := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(passwordFile, []byte(password), 0o600))
	encode := base64.StdEncoding.EncodeToString
	refuse := func(w http.ResponseWriter, echo string) {
		w.WriteHeader(http.StatusForbidden)
		detail := map[string]string{"got": "MARK " + echo}
		_ = json.NewEncoder(w).Encode(map[string][]transport.Diagnostic{"errors": {{Code: "DENIED", Detail: detail}}})
	}
	for _, c := range []struct {
		echo string
		// byTokens says that the token service refuses, and not the registry.
		byTokens, isShown bool
	}{
		{echo: "nothing secret", isShown: true},
		{echo: "nothing secret", isShown: true, byTokens: true},
		{echo: password}, {echo: password, byTokens: true},
		{echo: url.QueryEscape(password)},
		{echo: encode([]byte(password))},
		{echo: "Basic " + encode([]byte("me:"+password)), byTokens: true},
		{echo: "Bearer " + token},
		{echo: token[20:40] + "..."},
		{echo: strings.Repeat("x", maxQuoteLength-30) + token},
		{echo: "GET https://bucket.example.com/blob?X-Amz-Signature=abc failed"},
		{echo: "upstream https://me:other@proxy.example.com failed"},
	} {
		r := repositoryAt(serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/token" && !c.byTokens:
				fmt.Fprintf(w, `{"token": %q}`, token)
			case r.Header.Get("Authorization") == "":
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				refuse(w, c.echo)
			}
		}), Config{Username: "me", PasswordFile: passwordFile}, time.Second)
		_, _, err := r.Manifest(t.Context(), "tag")
		require.ErrorContains(t, err, "(denied: ", c.echo)
		require.Equal(t, c.isShown, strings.Contains(err.Error(), "MARK"), "%s: %v", c.echo, err)

		// A push goes through a library, whose errors take another path.
		err = r.Explain(&transport.Error{Errors: []transport.Diagnostic{{Message: "MARK " + c.echo}}})
		if !c.byTokens {
			require.Equal(t, c.isShown, strings.Contains(err.Error(), "MARK"), "%s: %v", c.echo, err)
		}
	}
}
