package render

import (
	"context"
	"errors"
	"fmt"

	"github.com/tender-edge/tender/internal/render/sops"
)

const (
	// maxObjects is twice what the largest test applies.
	maxObjects = 20_000
	// maxOutputBytes bounds what the daemon has to hold.
	maxOutputBytes = 128 << 20
	// mostTemplates bounds the memory of a check whose sites each have an overlay.
	mostTemplates = 16
)

// workshop renders one bundle for one site after another, and does nothing twice.
type workshop struct {
	request
	opener *sops.Opener
	// inputs has the files that a render has read, as they are in the bundle or on the box.
	inputs    map[string][]byte
	templates []*template
	// checked has the verdicts, by what they used of a site.
	checked map[Uses]map[string]reply
}

func renderSites(ctx context.Context, r request, tell func(int, reply) error) error {
	w := &workshop{request: r, inputs: map[string][]byte{}, checked: map[Uses]map[string]reply{}}
	w.opener = &sops.Opener{Blind: r.Purpose != toApply && len(r.Identities) == 0}
	for _, file := range r.Identities {
		identities, _ := sops.ParseIdentities(file) // whoever read it has told of that
		w.opener.Identities = append(w.opener.Identities, identities...)
	}
	for i, settings := range r.Sites {
		if err := tell(i, w.answer(ctx, settings)); err != nil {
			return err
		}
	}
	return nil
}

func (w *workshop) newSite(settings Settings) *site {
	return &site{workshop: w, Settings: settings, values: settings.values(), read: map[string]bool{}}
}

// hasStandIns reports whether objects are to be checked although their secrets are not known.
func (w *workshop) hasStandIns() bool { return w.opener.Blind && w.Purpose != toApply }

func (w *workshop) answer(ctx context.Context, settings Settings) reply {
	key := func(uses Uses) string {
		return fmt.Sprint(settings.Path, "\x00", settings.Namespace, "\x00", settings.Sum(uses))
	}
	for uses, verdicts := range w.checked {
		if known, ok := verdicts[key(uses)]; ok {
			return known
		}
	}
	s := w.newSite(settings)
	render := s.render
	if w.Purpose == toList {
		render = s.list
	}
	out, err := render(ctx)
	out.Objects = len(out.Manifests)
	out.Encrypted = w.opener.Opened
	out.Uses = s.uses()
	if err == nil && (w.Purpose == toCheck || w.Purpose == toPublish) {
		err = out.Validate()
	} else if err == nil {
		out.Secrets = s.exposed(ctx, out)
	}
	if err != nil || w.Purpose != toApply {
		out.Manifests = nil
	}
	answer := reply{Output: out, Problems: s.tell(err)}
	if w.checked[out.Uses] == nil {
		w.checked[out.Uses] = map[string]reply{}
	}
	w.checked[out.Uses][key(out.Uses)] = answer
	return answer
}

// errSiteDecides is content of which nothing can be said without a site's values.
var errSiteDecides = errors.New("only a site can render it")
