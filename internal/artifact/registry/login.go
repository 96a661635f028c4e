package registry

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/secretfile"
)

// login answers a registry's challenges. go-containerregistry has its own, but
// that pings before each session, keeps a token that was answered with 403,
// and refuses a token service on a private address, as an edge site's often is.
type login struct {
	host    *Host
	path    string
	scope   string
	session atomic.Pointer[session]
	// latest is the last session, even while a new login is under way. Errors are checked for its secrets.
	latest atomic.Pointer[session]
}

// session is the answer to a challenge.
type session struct {
	challenge     challenge
	authorization string
	expires       time.Time // zero for never
	// secrets are the credentials that it was made from.
	secrets []string
}

type challenge struct {
	scheme, realm, service, scope string
}

func (l *login) RoundTrip(req *http.Request) (*http.Response, error) {
	// Credentials go to the registry alone, never to where it redirects.
	if !l.host.base.isRegistry(req.URL) {
		return l.host.retrying.RoundTrip(req)
	}
	current := l.session.Load()
	if current != nil && !current.expires.IsZero() && time.Now().After(current.expires) {
		return l.loginAndSend(req, current.challenge)
	}
	resp, err := l.send(req, current)
	if err != nil {
		return nil, err
	}
	next, ok := challengeIn(resp, current)
	if !ok || (req.Body != nil && req.Body != http.NoBody && req.GetBody == nil) {
		return resp, nil
	}
	drain(resp)
	if req.GetBody != nil {
		req = req.Clone(req.Context())
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return l.loginAndSend(req, next)
}

func (l *login) send(req *http.Request, s *session) (*http.Response, error) {
	req = req.Clone(req.Context())
	if s != nil && s.authorization != "" {
		req.Header.Set("Authorization", s.authorization)
	}
	return l.host.retrying.RoundTrip(req)
}

// loginAndSend logs in with freshly read credentials, then sends req.
func (l *login) loginAndSend(req *http.Request, c challenge) (*http.Response, error) {
	// If this fails, the next request gets a new challenge: the token service may have moved.
	l.session.Store(nil)
	secret, err := l.credentials(req)
	if err != nil {
		return nil, err
	}
	s := &session{challenge: c, authorization: basic(secret)}
	if c.scheme == "bearer" {
		if s, err = l.fetchToken(req.Context(), c, secret); err != nil {
			return nil, err
		}
	}
	s.secrets = secretsOf(secret)
	l.latest.Store(s)
	l.session.Store(s)
	return l.send(req, s)
}

func secretsOf(secret *authn.AuthConfig) []string {
	return []string{secret.Password, secret.IdentityToken, secret.RegistryToken, credentialIn(basic(secret))}
}

func credentialIn(authorization string) string {
	_, credential, _ := strings.Cut(authorization, " ")
	return credential
}

// secrets returns what the answer to a request may repeat, and no error may show. l and req may be nil.
func (l *login) secrets(req *http.Request) (all []string) {
	if req != nil {
		// Another request may have renewed the session since.
		all = append(all, credentialIn(req.Header.Get("Authorization")))
	}
	if l == nil {
		return all
	}
	if s := l.latest.Load(); s != nil {
		all = append(append(all, s.secrets...), credentialIn(s.authorization))
	}
	return all
}

func (l *login) credentials(req *http.Request) (*authn.AuthConfig, error) {
	if config := l.host.config; config.Username != "" {
		password, err := secretfile.Read(config.PasswordFile)
		if err != nil {
			message := fmt.Sprintf("cannot read the password file for %s: %v", l.host.name, errors.Unwrap(err))
			return nil, problem.New(problem.InvalidConfig, message).
				WithHint("check the path in passwordFile under registries in the config")
		}
		return &authn.AuthConfig{Username: config.Username, Password: string(password)}, nil
	}
	if find := l.host.config.Login; find != nil {
		if found, err := find(); found != nil || err != nil {
			return found, err
		}
	}
	registry, err := name.NewRegistry(l.host.name)
	if err != nil {
		return nil, err
	}
	found, err := authn.Resolve(req.Context(), authn.DefaultKeychain, registry.Repo(l.path))
	if err != nil {
		// The cause may quote the file or the helper's output, and so a password.
		return nil, problem.New(problem.SourceDenied,
			"cannot read the credentials for "+l.host.name+" from Docker's config or its credential helper").
			WithHint("check config.json in $DOCKER_CONFIG or ~/.docker, " +
				"and that the docker-credential-* program that it names is on the PATH and runs without an error")
	}
	return authn.Authorization(req.Context(), found)
}

func basic(secret *authn.AuthConfig) string {
	if secret.Username == "" && secret.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(secret.Username+":"+secret.Password))
}

var challengeParameter = regexp.MustCompile(`(?i)\b(realm|service|scope)\s*=\s*(?:"([^"]*)"|([^\s,]+))`)

// challengeIn returns what to answer, if resp asks for a new login.
func challengeIn(resp *http.Response, current *session) (challenge, bool) {
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusBadRequest:
	default:
		return challenge{}, false
	}
	var best challenge
	for _, header := range resp.Header.Values("WWW-Authenticate") {
		if c := parseChallenge(header); c.scheme == "bearer" || (c.scheme == "basic" && best.scheme == "") {
			best = c
		}
	}
	// Some registries answer an expired token with 400 or 403, and no challenge.
	if best.scheme == "" && current != nil {
		best = current.challenge
	}
	return best, best.scheme != ""
}

func parseChallenge(header string) challenge {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(header), " ")
	c := challenge{scheme: strings.ToLower(scheme)}
	fields := map[string]*string{"realm": &c.realm, "service": &c.service, "scope": &c.scope}
	for _, match := range challengeParameter.FindAllStringSubmatch(rest, -1) {
		field := fields[strings.ToLower(match[1])]
		if field != nil && *field == "" {
			*field = match[2] + match[3]
		}
	}
	return c
}

// drain lets the connection be used again.
func drain(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 16<<10)
	_ = resp.Body.Close()
}
