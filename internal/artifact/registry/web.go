package registry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/tender-edge/tender/internal/base/problem"
)

// Web gets files from a web server that is no registry, with a registry's TLS settings, retries and stall timeout.
type Web struct{ host *Host }

// NewWeb returns a client for the server at name. Of config, only the TLS files count.
func NewWeb(name string, config Config, link Link) *Web {
	host := NewHost(name, config, link)
	host.retrying = retrier{webTransport{host.base}, link.StallTimeout}
	return &Web{host}
}

// WebFile is a file to get.
type WebFile struct {
	// URL has no login. Its query may be a secret, so no error shows it.
	URL      *url.URL
	MaxBytes int64
	// IsText lets the server compress the file. Some servers call an archive compressed, which would unpack it.
	IsText bool
	// Login returns the login for the URL, or for one that the server redirects to. It may return nil.
	Login func(target *url.URL) *url.Userinfo
}

// Get returns the file's content.
func (w *Web) Get(ctx context.Context, file WebFile) ([]byte, error) {
	r := &Repository{host: w.host}
	for try := 0; ; try++ {
		data, brokeOff, err := w.get(ctx, file)
		if err != nil {
			return nil, r.Explain(err)
		}
		if brokeOff == nil {
			return data, nil
		}
		if err := r.waitToRetry(ctx, brokeOff, try); err != nil {
			return nil, err
		}
	}
}

// get makes one request. It returns a failure in the middle of the body as brokeOff, since another try may succeed.
func (w *Web) get(ctx context.Context, file WebFile) (data []byte, brokeOff, err error) {
	ctx, watch := watchForStall(ctx, w.host.stallTimeout)
	defer watch.stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, file.URL.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	if !file.IsText {
		req.Header.Set("Accept-Encoding", "identity")
	}
	file.authorize(req)
	resp, err := (&http.Client{Transport: w.host.retrying, CheckRedirect: file.checkRedirect}).Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, nil, &statusError{status: resp.StatusCode, problem: statusProblem(file.name(), resp.StatusCode, "")}
	}
	watch.body = resp.Body
	data, brokeOff = io.ReadAll(io.LimitReader(watch, file.MaxBytes+1))
	if int64(len(data)) > file.MaxBytes {
		message := fmt.Sprintf("%s is over the limit of %d MiB", file.name(), file.MaxBytes>>20)
		return nil, nil, problem.New(problem.InvalidArtifact, message).WithHint("check the URL")
	}
	return data, brokeOff, nil
}

func (f WebFile) name() string { return f.URL.Scheme + "://" + f.URL.Host + f.URL.EscapedPath() }

func (f WebFile) authorize(req *http.Request) {
	// net/http would pass a login on to another port or a subdomain, and the query to anyone as the referrer.
	req.Header.Del("Authorization")
	req.Header.Del("Referer")
	if login := f.Login(req.URL); login != nil {
		password, _ := login.Password()
		req.SetBasicAuth(login.Username(), password)
	}
}

func (f WebFile) checkRedirect(next *http.Request, via []*http.Request) error {
	const hint = "ask the server's administrator to correct the redirect, or "
	if len(via) >= 10 {
		return problem.New(problem.SourceUnreachable, f.name()+" redirects too often").WithHint(hint + portalHint)
	}
	if next.URL.Scheme != "https" && via[len(via)-1].URL.Scheme == "https" {
		message := fmt.Sprintf("%s redirects to %s://%s, which is not HTTPS", f.name(), next.URL.Scheme, next.URL.Host)
		return problem.New(problem.SourceUnreachable, message).WithHint(hint + portalHint)
	}
	f.authorize(next)
	return nil
}

// webTransport sends one request once. Unlike a registry's URL, a web server's says whether to use TLS.
type webTransport struct{ base *baseTransport }

func (t webTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if addr, err := netip.ParseAddr(req.URL.Hostname()); err == nil && addr.Unmap().IsLinkLocalUnicast() {
		return nil, problem.New(problem.SourceUnreachable, "the link-local address "+addr.String()+" is not allowed").
			WithHint("check the URLs that " + t.base.host + " gives for its files")
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", t.base.link.UserAgent)
	return t.base.send(req)
}
