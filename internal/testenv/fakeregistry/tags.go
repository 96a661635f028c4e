package fakeregistry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// Tags returns a repository's tags, in order.
func (r *Registry) Tags(name string) (all []string) {
	r.edit(name, func(p *repository) { all = slices.Sorted(maps.Keys(p.tags)) })
	return all
}

func (r *Registry) listTags(w http.ResponseWriter, req *http.Request, p *repository) {
	paging := r.profile.Paging
	asked, _ := strconv.Atoi(req.FormValue("n")) // 0 means that no page size is asked for
	switch {
	case !p.exists:
		Refusal{http.StatusNotFound, "NAME_UNKNOWN", "repository name not known to registry", ""}.send(w)
		return
	case paging.RefusesMore && asked > paging.Most:
		Refusal{http.StatusMethodNotAllowed, "UNSUPPORTED", "Invalid parameter at 'maxResults'", ""}.send(w)
		return
	}
	tags := slices.Sorted(maps.Keys(p.tags))
	tags = tags[:min(len(tags), cmp.Or(paging.Limit, len(tags)))]
	if !paging.IgnoresQuery {
		last := req.FormValue("last")
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag <= last })
		size := min(cmp.Or(asked, paging.Usual, len(tags)), cmp.Or(paging.Most, len(tags)), len(tags))
		if size < len(tags) && !paging.OmitsLinks {
			w.Header().Set("Link", fmt.Sprintf(`<%s?n=%d&last=%s>; rel="next"`, req.URL.Path, size, tags[size-1]))
		}
		tags = tags[:size]
	}
	_ = json.NewEncoder(w).Encode(map[string][]string{"tags": tags}) // the client has left
}
