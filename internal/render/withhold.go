package render

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/variables"
)

const maxMessageBytes = 1000

// secretSigns matches a Secret, also a broken or generated one, a chart's lookup, and a URL with a password.
var secretSigns = regexp.MustCompile(`\bSecret\b|secretGenerator|stringData|\blookup\s|://\S*:\S*@`)

// mayHoldSecret reports whether a file, or a file inside a packed chart, matches secretSigns.
func mayHoldSecret(raw []byte) bool {
	if packed, err := helm.Unpack(raw); err == nil {
		return slices.ContainsFunc(slices.Collect(maps.Values(packed)), mayHoldSecret)
	}
	content, _ := text.Decode(raw) // a damaged file is searched as far as it can be read
	return secretSigns.Match(content)
}

// handledSecrets reports whether the render may have read a secret.
// Any value that the site gives may be a password.
func (s *siteRender) handledSecrets() bool {
	for name := range s.resolver.used {
		if _, isSet := s.Variables[name]; isSet && name != variables.SiteName {
			return true
		}
	}
	onBox := slices.ContainsFunc(s.Helm.ValuesFiles, func(file ValuesFile) bool { return file.OnBox != "" })
	if s.resolver.used[helmUse] && (onBox || s.Helm.Values != nil) {
		return true
	}
	return len(s.opener.Secrets) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(s.inputs)), mayHoldSecret)
}

// problemsOf turns an error into problems. If the render has handled secrets, they quote none of its input.
func (s *siteRender) problemsOf(err error) []*problem.Problem {
	if err == nil || errors.Is(err, errNeedsSite) {
		return nil
	}
	if several, ok := errors.AsType[*apply.Error](err); ok {
		return several.Problems
	}
	shown := *problem.From(err, problem.RenderFailed)
	quoting, quotes := errors.AsType[*mask.Error](err)
	_, isOwnProblem := errors.AsType[*problem.Problem](err)
	switch {
	case quotes && !s.handledSecrets():
		shown = *quoting.Full
	case !isOwnProblem && s.handledSecrets():
		shown.Message = "cannot render the bundle; the error text is hidden because it may contain a secret"
	}
	if len(shown.Message) > maxMessageBytes {
		shown.Message = strings.ToValidUTF8(shown.Message[:maxMessageBytes], "") + "…"
	}
	return []*problem.Problem{&shown}
}

func invalid(message, hint string) error {
	return problem.New(problem.InvalidManifest, message).WithHint(hint)
}

// refusal returns one error for all the problems, or nil if there are none.
func refusal(problems []*problem.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	return &apply.Error{Class: apply.Invalid, Problems: problems}
}

// invalidIn is the error for a fault in a file's text.
func invalidIn(name string, bad *text.Error) error {
	full := problem.New(problem.InvalidManifest, bad.In(name)).WithHint(bad.Hint)
	if bad.Summary == "" {
		return full
	}
	summary := text.Error{Line: bad.Line, Message: bad.Summary}
	return &mask.Error{Full: full, Summary: problem.New(problem.InvalidManifest, summary.In(name)).WithHint(bad.Hint)}
}

// Validate is apply.Validate for a render. Its errors quote no field that may have been decrypted.
func (o Output) Validate() error {
	if o.Unread > 0 {
		o = o.withoutStandIns()
	}
	err := apply.Validate(o.Manifests)
	if refused, ok := errors.AsType[*apply.Error](err); ok && (o.Encrypted > 0 || len(o.Secrets) > 0) {
		for _, p := range refused.Problems {
			p.Message = mask.Text(mask.Quotes(p.Message), o.Secrets)
		}
	}
	return err
}

// validate is Output.Validate for a check, whose output lists no secrets.
func (s *siteRender) validate(out Output) error {
	out.Secrets = s.decryptedSecrets()
	return out.Validate()
}
