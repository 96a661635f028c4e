package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/proxy"
	"github.com/tender-edge/tender/internal/base/secretfile"
	"github.com/tender-edge/tender/internal/base/version"
)

const postTimeout = 20 * time.Second

// Webhook is where messages go. Its URL is a secret, and so may its host name be. So no error has either.
type Webhook struct {
	target *url.URL
	format Format
	client *http.Client
}

// NewWebhook takes a URL, env://NAME or file://PATH. Without a format, the host name decides.
// Its error is a usage error.
func NewWebhook(address string, format Format) (*Webhook, error) {
	address, err := resolve(address)
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || target.Hostname() == "" || (target.Scheme != "https" && target.Scheme != "http"):
		return nil, problem.Usage("--notify: the webhook's URL is invalid",
			"pass an https:// URL, env://NAME for a variable that has the URL, or file://PATH for a file that has it")
	case target.Scheme == "http" && !registry.IsLoopback(target):
		return nil, problem.Usage("--notify: the webhook's URL is a secret, so it must not be sent over plain HTTP",
			"use an https:// URL; http:// is allowed only for localhost")
	case !slices.Contains([]Format{"", Slack, Teams, Plain}, format):
		return nil, problem.Usage("--notify-format must be slack, teams or json", "")
	}
	return &Webhook{target, cmp.Or(format, formatOf(target.Hostname())), &http.Client{
		Timeout:   postTimeout,
		Transport: &http.Transport{Proxy: proxy.FromEnvironment, DisableKeepAlives: true},
		// A redirected POST becomes a GET, whose success would say nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// resolve names neither the variable nor the file in an error, since a slip in a script can put the URL there.
func resolve(address string) (string, error) {
	if name, isVariable := strings.CutPrefix(address, "env://"); isVariable {
		if os.Getenv(name) == "" {
			return "", problem.Usage("--notify: the environment variable is empty or not set",
				"set the variable to the webhook's URL, and pass its name without a $, as in env://WEBHOOK")
		}
		return os.Getenv(name), nil
	}
	if path, isFile := strings.CutPrefix(address, "file://"); isFile {
		content, err := secretfile.Read(path)
		if err != nil {
			return "", problem.Usage(fmt.Sprint("--notify: cannot read the file: ", errors.Unwrap(err)),
				"check the path, as in file:///etc/tender/webhook")
		}
		return string(content), nil
	}
	return address, nil
}

func formatOf(host string) Format {
	isUnder := func(domain string) bool { return strings.HasSuffix(strings.ToLower(host), "."+domain) }
	switch {
	case isUnder("slack.com"), isUnder("slack-gov.com"):
		return Slack
	case isUnder("logic.azure.com"), isUnder("api.powerplatform.com"), isUnder("webhook.office.com"):
		return Teams
	default:
		return Plain
	}
}

// refusal is an answer other than 2xx.
type refusal int

func (r refusal) Error() string {
	return fmt.Sprintf("the webhook answered %d %s", int(r), http.StatusText(int(r)))
}

// mayBeAboutMessage is true if the webhook may accept another message at once.
func (r refusal) mayBeAboutMessage() bool {
	return r == http.StatusBadRequest || r == http.StatusForbidden || r == http.StatusNotAcceptable ||
		r == http.StatusRequestEntityTooLarge || r == http.StatusUnprocessableEntity
}

// post tries once. It does not read the answer's body, which may repeat the URL.
func (w *Webhook) post(ctx context.Context, m Message, fleet string) error {
	body := bytes.NewReader(w.format.body(m, fleet))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.target.String(), body)
	if err != nil {
		return errors.New("the webhook's URL is invalid")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", version.UserAgent())
	resp, err := w.client.Do(req)
	if err != nil {
		return errors.New("cannot reach the webhook: " + summarize(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return refusal(resp.StatusCode)
	}
	return nil
}

func summarize(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the lookup of its host name failed"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted; for a private CA, set SSL_CERT_FILE"
	}
	if os.IsTimeout(err) {
		return "it did not answer within " + postTimeout.String()
	}
	return "the connection failed"
}
