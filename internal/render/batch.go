package render

import (
	"context"
	"errors"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/sops"
)

// errNeedsSite says that a bundle cannot be checked further without a site's values or keys. It is not a refusal.
var errNeedsSite = errors.New("only a site can render it")

// batch renders one bundle for one site after another, and caches what the sites share.
type batch struct {
	request
	opener *sops.Opener
	// hidesValues gives stand-ins for the sites' encrypted values, although they could be decrypted.
	hidesValues bool
	// inputs has the files that the renders have read, before decryption.
	inputs    map[string][]byte
	templates []*template
	// replies is keyed by the settings that a render has read, and then by Settings.Key.
	replies map[Uses]map[string]reply
}

func newBatch(req request, opener *sops.Opener) *batch {
	return &batch{request: req, opener: opener, inputs: map[string][]byte{}, replies: map[Uses]map[string]reply{}}
}

func newOpener(req request) *sops.Opener {
	opener := &sops.Opener{Blind: req.Purpose != toApply && len(req.Identities) == 0}
	for _, file := range req.Identities {
		identities, _ := sops.ParseIdentities(file) // the caller that read the file reports a broken one
		opener.Identities = append(opener.Identities, identities...)
	}
	return opener
}

// renderSites calls send with the reply for each site, in order. An error from send stops it.
func renderSites(ctx context.Context, req request, send func(int, reply) error) error {
	b := newBatch(req, newOpener(req))
	for i, settings := range req.Sites {
		if err := send(i, b.replyFor(ctx, settings)); err != nil {
			return err
		}
	}
	return nil
}

// replyFor reuses the reply of an earlier site that has the same values for all the settings that its render read.
func (b *batch) replyFor(ctx context.Context, settings Settings) reply {
	for uses, replies := range b.replies {
		if cached, ok := replies[settings.Key(uses)]; ok {
			return cached
		}
	}
	r := newSiteRender(b, settings).run(ctx)
	if b.replies[r.Uses] == nil {
		b.replies[r.Uses] = map[string]reply{}
	}
	b.replies[r.Uses][settings.Key(r.Uses)] = r
	return r
}

// hasStandIns reports whether objects are checked with stand-ins in place of their encrypted values.
// A comparison needs such objects whole, so it deals with stand-ins only when it validates.
func (b *batch) hasStandIns() bool {
	return b.opener.Blind && b.Purpose != toApply && b.Purpose != toCompare
}

// decrypt returns a file's content, decrypted if it is encrypted.
func (b *batch) decrypt(name string, content []byte) ([]byte, error) {
	b.inputs[name] = content
	plain, bad := b.opener.Open(name, content)
	if bad != nil {
		return nil, problem.New(problem.DecryptionFailed, bad.In(name)).WithHint(bad.Hint)
	}
	return plain, nil
}
