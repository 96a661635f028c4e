package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
)

const portalHint = "a captive portal or proxy may be answering in its place"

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
		return &statusError{status: answer.StatusCode, problem: statusProblem(r.String(), answer.StatusCode, detail)}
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
	return problem.New(problem.SourceUnreachable, message).WithHint(networkHint(err))
}

func networkHint(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		return "check HTTPS_PROXY, or list the registry in NO_PROXY"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "for a private CA, set caFile under registries in the config, or pass --ca-file"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return portalHint
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the registry does not speak TLS; " +
			"to allow that, set plainHTTP under registries in the config, or pass --plain-http"
	}
	if isTLSAlert(err) {
		return "if the registry wants a client certificate, set certFile and keyFile under registries in the config"
	}
	return "check the address, the link and any proxy settings"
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
			WithHint("the link must also reach that host; if it is not the registry's storage, " + portalHint)
		return &statusError{status: resp.StatusCode, storage: true, problem: p}
	}
	if resp.StatusCode == http.StatusForbidden && r.host.config.CertFile != "" {
		r.host.base.resetSessions()
	}
	p := statusProblem(r.String(), resp.StatusCode, quote(diagnostics, r.login.secrets(resp.Request)))
	if isWebPage(resp.Header) && resp.StatusCode/100 == 4 {
		p.Hint = joinHints("it sent a web page, so "+portalHint, p.Hint)
	}
	return &statusError{status: resp.StatusCode, problem: p}
}

// joinHints puts the likelier hint first. The other may be empty.
func joinHints(likely, other string) string {
	if other == "" {
		return likely
	}
	return likely + "; else " + other
}

func statusProblem(who string, status int, detail string) *problem.Problem {
	message := fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status))
	if detail != "" {
		message += " (" + detail + ")"
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return problem.New(problem.SourceDenied, message).
			WithHint("check the repository's name and the login: `docker login`, " +
				"or username and passwordFile under registries in the config")
	case http.StatusNotFound:
		return problem.New(problem.SourceNotFound, message).
			WithHint("check the repository and tag, and that the push has ended")
	case http.StatusTooManyRequests:
		return problem.New(problem.SourceUnreachable, message).
			WithHint("it is asked again when it says; to ask less often, raise interval or add a mirror")
	case http.StatusNetworkAuthenticationRequired:
		return problem.New(problem.SourceUnreachable, message).WithHint(portalHint)
	default:
		return problem.New(problem.SourceUnreachable, message)
	}
}

func (r *Repository) notARegistry(what string) error {
	message := fmt.Sprintf("%s answered with something that is not %s", r, what)
	return problem.New(problem.SourceUnreachable, message).WithHint(portalHint)
}
