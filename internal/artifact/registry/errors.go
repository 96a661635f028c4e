package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	portalHint      = "check whether a captive portal or a proxy is answering instead of the server"
	credentialsHint = "run `docker login`, or set username and passwordFile under registries in a site's config"
)

// statusError lets this package tell answers apart that share a problem code.
type statusError struct {
	status int
	// storage is set when the answer came from the host that the registry redirected to.
	storage bool
	problem *problem.Problem
}

func (e *statusError) Error() string { return e.problem.Error() }
func (e *statusError) Unwrap() error { return e.problem }

func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

// IsNetworkError reports whether a request got no answer, so that others to the same host would get none either.
func IsNetworkError(err error) bool {
	return problem.Is(err, problem.SourceUnreachable) && statusOf(err) == 0
}

func isFromStorage(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && e.storage
}

// Explain turns the error of a request into a Problem.
func (r *Repository) Explain(err error) error {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		detail := quote(answer.Errors, r.login.secrets(answer.Request))
		p := r.statusProblem(answer.Request, answer.StatusCode, detail)
		return &statusError{status: answer.StatusCode, problem: p}
	}
	// A url.Error quotes the address, and a redirect's address holds a signature.
	for {
		wrapped, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		err = wrapped.Err
	}
	if cause, hint := clock.Blame(err, time.Now()); cause != "" {
		message := fmt.Sprintf("cannot reach %s: %s", r.host.name, cause)
		return problem.New(problem.SourceUnreachable, message).WithHint(hint)
	}
	message := fmt.Sprintf("cannot reach %s: %v", r.host.name, err)
	if errors.Is(err, io.EOF) {
		message = "cannot reach " + r.host.name + ": the connection was closed"
	}
	return problem.New(problem.SourceUnreachable, message).WithHint(networkHint(err))
}

func networkHint(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		return "check HTTPS_PROXY, or add this host to NO_PROXY"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "for a private CA, set caFile under registries in the config, or pass --ca-file"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "use a host name that is in the server's certificate, or " + portalHint
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the server does not use TLS; " +
			"to connect without TLS, set plainHTTP under registries in the config, or pass --plain-http"
	}
	if isTLSAlert(err) {
		return "if the server requires a client certificate, " +
			"set certFile and keyFile under registries in the config, or pass --cert-file and --key-file"
	}
	return "check the URL, the network connection and any proxy settings"
}

func (r *Repository) responseError(resp *http.Response) error {
	diagnostics := diagnosticsOf(resp)
	at := resp.Request.URL
	isNotFoundByAPI := resp.StatusCode == http.StatusNotFound && strings.HasPrefix(at.Path, "/v2/")
	if !r.host.base.isRegistry(at) && !isNotFoundByAPI {
		// The registry's storage or a captive portal has answered, so neither the login nor the tag is at fault.
		message := fmt.Sprintf("%s redirected to %s, which answered %d %s",
			r, at.Host, resp.StatusCode, http.StatusText(resp.StatusCode))
		p := problem.New(problem.SourceUnreachable, message).
			WithHint("if " + at.Host + " is the registry's storage, allow connections to it; otherwise " + portalHint)
		return &statusError{status: resp.StatusCode, storage: true, problem: p}
	}
	if resp.StatusCode == http.StatusForbidden && r.host.config.CertFile != "" {
		r.host.base.resetSessions()
	}
	p := r.statusProblem(resp.Request, resp.StatusCode, quote(diagnostics, r.login.secrets(resp.Request)))
	if isWebPage(resp.Header) && resp.StatusCode/100 == 4 {
		p.Hint = joinHints("the answer was a web page, so "+portalHint, p.Hint)
	}
	return &statusError{status: resp.StatusCode, problem: p}
}

// joinHints puts the likelier hint first. The other may be empty.
func joinHints(likely, other string) string {
	if other == "" {
		return likely
	}
	return likely + "; otherwise " + other
}

// statusProblem also considers whether tender is pushing, which changes the likely cause. req may be nil.
func (r *Repository) statusProblem(req *http.Request, status int, detail string) *problem.Problem {
	p := statusProblem(r.String(), status, detail)
	isWrite := req != nil && req.Method != http.MethodGet && req.Method != http.MethodHead
	switch {
	case isWrite && status == http.StatusNotFound:
		p.Hint = "check the repository's name, and create the repository if the registry does not do that on a push"
	case r.isWritable && p.Code == problem.SourceDenied:
		p.Hint = "check the repository's name, and that the credentials allow pushing to it; " + credentialsHint
	}
	return p
}

func statusProblem(who string, status int, detail string) *problem.Problem {
	message := fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status))
	if detail != "" {
		message += " (" + detail + ")"
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return problem.New(problem.SourceDenied, message).
			WithHint("check the repository's name and the credentials; " + credentialsHint)
	case http.StatusNotFound:
		return problem.New(problem.SourceNotFound, message).
			WithHint("check the repository's name and the tag or digest, and that the push has finished")
	case http.StatusTooManyRequests:
		return problem.New(problem.SourceUnreachable, message).
			WithHint("wait for the rate limit to end; for fewer requests from a site, raise interval or add a mirror")
	case http.StatusNetworkAuthenticationRequired:
		return problem.New(problem.SourceUnreachable, message).WithHint(portalHint)
	default:
		return problem.New(problem.SourceUnreachable, message)
	}
}

func (r *Repository) notARegistry(what string) error {
	message := fmt.Sprintf("%s sent an answer that is not %s", r, what)
	return problem.New(problem.SourceUnreachable, message).WithHint(portalHint)
}
