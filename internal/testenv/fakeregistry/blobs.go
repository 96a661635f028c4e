package fakeregistry

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
)

// DropDownload drops the connection halfway through the next blob that is larger than size.
func (r *Registry) DropDownload(size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropsAbove = size
}

func (r *Registry) sendBlob(w http.ResponseWriter, req *http.Request) {
	if req.Header.Get("Range") != "" && r.profile.RangeStatus != 0 {
		w.WriteHeader(r.profile.RangeStatus)
		return
	}
	// The inner registry does not know a range with no end.
	whole := httptest.NewRecorder()
	r.inner.ServeHTTP(whole, httptest.NewRequest(http.MethodGet, req.URL.Path, nil))
	content := whole.Body.Bytes()
	w.Header().Set("Content-Type", "application/octet-stream")
	switch {
	case whole.Code != http.StatusOK:
		Refusal{http.StatusNotFound, "BLOB_UNKNOWN", "blob unknown to registry", ""}.send(w)
	case r.dropsAbove > 0 && len(content) > r.dropsAbove:
		r.dropsAbove = 0
		// The server closes a connection on which it has sent less than it had announced.
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content[:len(content)/2])
	default:
		http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(content))
	}
}
