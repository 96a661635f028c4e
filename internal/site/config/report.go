package config

import (
	"net/url"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/secretfile"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/source"
)

// Report is where the site sends its status: to a repository, or else to a webhook.
type Report struct {
	Repository source.Ref
	// Webhook may hold a secret, and is never shown.
	Webhook  *url.URL
	Interval time.Duration

	hasInterval bool
	token       []File
	where       string
}

// Host returns the host that reports go to.
func (r *Report) Host() string {
	if r.Webhook != nil {
		return r.Webhook.Host
	}
	return r.Repository.Host
}

// Destination returns the whole address that reports go to. It may hold a secret.
func (r *Report) Destination() string {
	if r.Webhook != nil {
		return r.Webhook.String()
	}
	return r.Repository.String()
}

// Token reads the webhook's token as it is now. It returns "" for a nil Report, and if there is no tokenFile.
func (r *Report) Token() (string, error) {
	if r == nil || len(r.token) == 0 {
		return "", nil
	}
	file := r.token[0]
	content, err := file.read()
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(secretfile.Trim(content)))
	// The token is sent as one word of an HTTP header.
	isOneWord := !strings.ContainsFunc(token, unicode.IsSpace) && !strings.ContainsFunc(token, unicode.IsControl)
	if token == "" || !isOneWord {
		const message = "the file that tokenFile names is empty, or contains more than the token"
		return "", &Error{file.Where, message, `save only the token in the file, as UTF-8 and without "Bearer"`}
	}
	return token, nil
}

func reportFields(r *Report, files *fileReader) decode.Fields {
	return decode.Fields{
		"url":       setReportURL(r),
		"interval":  markSet(&r.hasInterval, decode.Duration(&r.Interval)),
		"tokenFile": files.list(&r.token),
	}
}

func setReport(target **Report, files *fileReader) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if decode.IsNull(value) || strings.EqualFold(value.Value, "off") {
			return nil
		}
		*target = &Report{Interval: 24 * time.Hour, where: files.position(value)}
		return decode.Mapping(key, value, reportFields(*target, files))
	}
}

const reportURLHint = "set url to a repository with no tag, such as oci://registry.example.com/fleet/reports, " +
	"or to a webhook, such as https://HOST/PATH"

// setReportURL does not quote a bad address, which may hold a secret.
func setReportURL(r *Report) decode.Setter {
	return func(key string, value *yaml.Node) error {
		var address string
		if err := decode.String(&address)(key, value); err != nil {
			return err
		}
		if ref, err := source.ParseRef(address); err == nil && isRepository(ref) {
			r.Repository = ref
			return nil
		}
		webhook, err := url.Parse(address)
		switch {
		case err != nil || webhook.Host == "" || (webhook.Scheme != "https" && webhook.Scheme != "http"):
			return decode.Refuse(value, "report.url is neither a repository nor a webhook", reportURLHint)
		case webhook.User != nil, mask.HasMisreadLogin(address):
			const hint = "remove the credentials, and use tokenFile for a token; write an @ in the path as %40"
			return decode.Refuse(value, "report.url must not contain credentials", hint)
		}
		webhook.Host = strings.ToLower(webhook.Host)
		r.Webhook = webhook
		return nil
	}
}

// validate checks the rules that span several keys. A nil Report is valid.
func (r *Report) validate(registries map[string]source.Registry) error {
	if r == nil {
		return nil
	}
	isUnencrypted := r.Webhook != nil && r.Webhook.Scheme == "http" && !registry.IsLoopback(r.Webhook)
	switch {
	case r.Host() == "":
		return &Error{r.where, "report has no url", reportURLHint}
	case r.Webhook == nil && len(r.token) > 0:
		const hint = "remove tokenFile, and put the registry's credentials under registries"
		return &Error{r.where, "tokenFile works only with a webhook, but report.url is a repository", hint}
	case isUnencrypted && !registries[r.Host()].PlainHTTP:
		const hint = "use https://, or set plainHTTP: true for the webhook's host under registries"
		return &Error{r.where, "the webhook in report.url does not use TLS", hint}
	default:
		return nil
	}
}
