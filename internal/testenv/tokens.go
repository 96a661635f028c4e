package testenv

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"
)

// Tokens is a token service that the real registry accepts, behind a Link of its own.
type Tokens struct {
	Link *Link
	// Issued counts the tokens.
	Issued      atomic.Int32
	certificate Certificate
	server      *httptest.Server
}

// StartTokens starts a token service that grants every scope to one login.
// It uses the certificate both to serve TLS and to sign.
func StartTokens(certificate Certificate, username, password string) (*Tokens, error) {
	pair, err := tls.LoadX509KeyPair(certificate.CertFile, certificate.KeyFile)
	if err != nil {
		return nil, err
	}
	t := &Tokens{certificate: certificate}
	t.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, secret, _ := r.BasicAuth(); user != username || secret != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		t.Issued.Add(1)
		fmt.Fprintf(w, `{"token": %q, "expires_in": 300}`, webToken(pair, r.URL.Query()["scope"]))
	}))
	t.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	t.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.server.StartTLS()
	t.Link, err = NewLink(t.server.Listener.Addr().String())
	return t, err
}

// Stop ends the service.
func (t *Tokens) Stop() {
	t.Link.Close()
	t.server.Close()
}

// webToken returns a JWT that carries its certificate, as Docker Hub's tokens do.
func webToken(pair tls.Certificate, scopes []string) string {
	type access struct {
		Type    string   `json:"type"`
		Name    string   `json:"name"`
		Actions []string `json:"actions"`
	}
	all := []access{}
	for _, scope := range scopes {
		if parts := strings.Split(scope, ":"); len(parts) == 3 {
			all = append(all, access{parts[0], parts[1], strings.Split(parts[2], ",")})
		}
	}
	granted, _ := json.Marshal(all) // strings always encode
	encode := base64.RawURLEncoding.EncodeToString
	now := time.Now().Unix()
	certificate := base64.StdEncoding.EncodeToString(pair.Certificate[0])
	header := fmt.Appendf(nil, `{"typ":"JWT","alg":"ES256","x5c":[%q]}`, certificate)
	const format = `{"iss":"testenv","sub":"site","aud":"testenv","iat":%d,"nbf":%[1]d,"exp":%d,"jti":%q,"access":%s}`
	claims := fmt.Appendf(nil, format, now, now+300, rand.Text(), granted)
	text := encode(header) + "." + encode(claims)
	hash := sha256.Sum256([]byte(text))
	r, s, _ := ecdsa.Sign(rand.Reader, pair.PrivateKey.(*ecdsa.PrivateKey), hash[:]) // it fails only with no randomness
	return text + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}
