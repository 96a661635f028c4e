package overview

import (
	"slices"
	"sync"

	"github.com/tender-edge/tender/internal/site/status"
)

// interner keeps one copy of the strings and revisions that many sites report. They make up most of each report.
type interner struct {
	mu        sync.Mutex
	strings   map[string]string
	revisions map[status.Revision]*status.Revision
}

func newInterner() *interner {
	return &interner{strings: map[string]string{}, revisions: map[status.Revision]*status.Revision{}}
}

func (in *interner) intern(s *Site) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i := range s.Channels {
		in.internStrings(&s.Channels[i].URL, &s.Channels[i].Digest, &s.Channels[i].Signer)
	}
	s.Bundles = slices.Clone(s.Bundles) // This frees the spare capacity that the JSON decoder has left.
	for i := range s.Bundles {
		b := &s.Bundles[i]
		in.internStrings(&b.URL, &b.Channel)
		if r := b.Running; r != nil {
			in.internStrings(&r.Digest, &r.Signer, &r.Source, &r.Revision)
		}
		if r := b.Wanted; r != nil {
			if in.revisions[*r] == nil {
				in.revisions[*r] = r
			}
			b.Wanted = in.revisions[*r]
		}
	}
}

func (in *interner) internStrings(fields ...*string) {
	for _, field := range fields {
		if _, isKnown := in.strings[*field]; !isKnown {
			in.strings[*field] = *field
		}
		*field = in.strings[*field]
	}
}
