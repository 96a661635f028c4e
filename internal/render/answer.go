package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/render/variables"
)

// Depth is how much a Session finds out about a site's objects.
type Depth int

// The depths. Each gives Output.Identities, and refuses a value that is missing or not valid.
const (
	// NamesOnly gives no manifests. It is much cheaper than the others, except for a chart or with Flux's syntax.
	NamesOnly Depth = iota
	// Unvalidated gives the manifests.
	Unvalidated
	// Validated gives the manifests, and refuses those that a site would refuse.
	Validated
	// WithSecrets is Unvalidated, and gives Output.Secrets. No other depth gives manifests that may be shown.
	WithSecrets
)

// question asks a session's process for the objects of one site.
type question struct {
	Settings Settings
	Depth    Depth
}

func (b *batch) answer(ctx context.Context, q question) reply {
	s := newSiteRender(b, q.Settings)
	out, err := s.renderTo(ctx, q.Depth)
	err = cmp.Or(s.resolver.revealer.err(), err)
	if err != nil {
		out = Output{}
	}
	out.Objects = len(out.Identities)
	s.countEncrypted(&out)
	out.Uses = s.resolver.uses()
	return reply{Output: out, Problems: s.problemsOf(err)}
}

func (s *siteRender) renderTo(ctx context.Context, depth Depth) (Output, error) {
	t, out, err := s.load(ctx)
	if err != nil {
		return out, err
	}
	if depth == NamesOnly && t.syntax != FluxSyntax {
		if heads := s.outlineHeads(t); heads != nil {
			out.Identities, _ = t.identify(heads, s.Namespace)
			return out, nil
		}
	}
	if out.Manifests, err = s.fill(t); err != nil {
		return out, err
	}
	if depth == Validated {
		s.countEncrypted(&out)
		err = s.validate(s.withoutStandIns(out))
	}
	if depth == WithSecrets {
		out.Secrets, err = s.allSecrets(ctx, out)
	}
	var indexes []int
	out.Identities, indexes = t.identify(s.heads, s.Namespace)
	for to, from := range indexes {
		out.Manifests[to] = out.Manifests[from]
	}
	out.Manifests = out.Manifests[:len(indexes)]
	if depth == NamesOnly {
		out.Manifests = nil
	}
	return out, err
}

// withoutStandIns reduces each object that has a stand-in to its identity, since a stand-in need not be a valid value.
func (s *siteRender) withoutStandIns(out Output) Output {
	isBlind := s.opener.Blind && s.opener.Opened > 0
	if !isBlind && !s.LacksSiteValues {
		return out
	}
	return out.withoutStandIns()
}

func (o Output) withoutStandIns() Output {
	o.Manifests = slices.Clone(o.Manifests)
	for i, m := range o.Manifests {
		if containsStandIn(m.JSON) || bytes.Contains(m.JSON, []byte(variables.StandInPrefix)) {
			d := document{origin: m.Origin}
			_ = json.Unmarshal(m.JSON, &d.fields)                         // it was encoded just before
			o.Manifests[i].JSON, _ = json.Marshal(identityOnly(d).fields) // JSON values always encode
		}
	}
	return o
}

var sopsStandIn = regexp.MustCompile(sops.StandIn + `[0-9a-f]+`)

// allSecrets returns what a comparison must mask. It includes the values that this render has only in a Secret,
// because the other side of the comparison may have them in the open.
func (s *siteRender) allSecrets(ctx context.Context, out Output) ([]string, error) {
	secrets, err := exposedSecrets(ctx, s, out)
	visible := visibleTextOf(out.Manifests)
	hidden := slices.Concat(secretValues(s, visible.inSecrets), s.resolver.revealer.secrets())
	hidden = withoutPublished(hidden, s.Files)
	secrets = append(secrets, slices.DeleteFunc(hidden, func(secret string) bool { return visible.names[secret] })...)
	for _, m := range out.Manifests {
		secrets = append(secrets, sopsStandIn.FindAllString(string(m.JSON), -1)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(secrets))), err
}
