package fakeregistry

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const tokenPath = "/token"

// issueToken grants all that is asked for and allowed. The token is the list of its rights.
func (r *Registry) issueToken(w http.ResponseWriter, req *http.Request) {
	rights := []string{"anyone"}
	for _, scope := range req.URL.Query()["scope"] {
		name, actions, _ := strings.Cut(strings.TrimPrefix(scope, "repository:"), ":")
		p := r.repository(name)
		if strings.Contains(actions, "push") && !p.isReadOnly {
			p.exists = p.exists || r.profile.DeniesUnknown
			rights = append(rights, "push:"+name)
		}
		if p.exists || !r.profile.DeniesUnknown {
			rights = append(rights, "pull:"+name)
		}
	}
	fmt.Fprintf(w, `{"token": %q}`, base64.RawURLEncoding.EncodeToString([]byte(strings.Join(rights, " "))))
}

// admit reports whether a request is authorized. If it is not, admit has sent the refusal.
func (r *Registry) admit(w http.ResponseWriter, req *http.Request, call Request) bool {
	isWrite := req.Method != http.MethodGet && req.Method != http.MethodHead
	right := "pull:" + call.Repository
	scope := "repository:" + call.Repository + ":pull"
	if isWrite {
		right = "push:" + call.Repository
		scope += ",push"
	}
	if call.Repository == "" {
		right = "anyone"
		scope = ""
	}
	// A header that is not a token grants no rights.
	rights, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	switch {
	case r.profile.UsesTokens && !slices.Contains(strings.Fields(string(rights)), right):
		challenge := fmt.Sprintf(`Bearer realm=%q,service="fake",scope=%q`, r.front.URL+tokenPath, scope)
		w.Header().Set("WWW-Authenticate", challenge)
		Refusal{http.StatusUnauthorized, "UNAUTHORIZED", "access to the resource is not authorized", ""}.send(w)
		return false
	case isWrite && r.repository(call.Repository).isReadOnly:
		Refusal{http.StatusForbidden, "DENIED", "requested access to the resource is denied", ""}.send(w)
		return false
	default:
		return true
	}
}
