package watchcache_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// object is a Deployment, by the parts that the tests vary.
type object struct {
	namespace, name string
	// owner is unset for an object that is not tender's.
	owner plan.Owner
	// version is the resourceVersion. The server sets it.
	version    int
	generation int
	// ownedField is the one field in tender's entry of managedFields.
	ownedField string
	// note is an annotation that tender does not read.
	note string
	// heartbeat is a field of status that has no effect on health.
	heartbeat int
	available int
}

func (o object) MarshalJSON() ([]byte, error) {
	marks := fmt.Sprintf(`"annotations": {"note": %q}`, o.note)
	if o.owner != (plan.Owner{}) {
		marks = fmt.Sprintf(`"labels": {%q: %q}, "annotations": {%q: %q, "note": %q}`,
			plan.BundleLabel, o.owner.Bundle, plan.OwnerAnnotation, o.owner, o.note)
	}
	return fmt.Appendf(nil, `{
		"metadata": {
			"namespace": %q, "name": %q, "uid": "uid-%[2]s", "resourceVersion": "%d", "generation": %d, %s,
			"managedFields": [{"manager": "tender", "operation": "Apply", "fieldsV1": {"f:%s": {}}}]
		},
		"spec": {"replicas": 1},
		"status": {
			"observedGeneration": %[4]d, "heartbeat": %[7]d, "replicas": 1, "updatedReplicas": 1,
			"readyReplicas": %[8]d, "availableReplicas": %[8]d,
			"conditions": [{"type": "Available", "status": "True"}]
		}
	}`, o.namespace, o.name, o.version, o.generation, marks, o.ownedField, o.heartbeat, o.available), nil
}

// request is a list or a watch. Its namespace is empty for all namespaces.
type request struct {
	verb, namespace, user string
}

// fakeServer is an API server with faults on demand. It is a transport and opens no socket, so that it works inside
// a synctest bubble. It has one collection, which it serves under every resource name.
type fakeServer struct {
	mu       sync.Mutex
	version  int
	objects  map[string]object
	watches  map[*io.PipeWriter]request
	requests []request
	// fault returns the HTTP status with which a request fails, or 0.
	fault func(request) int
}

func newFakeServer() *fakeServer {
	return &fakeServer{
		objects: map[string]object{},
		watches: map[*io.PipeWriter]request{},
		fault:   func(request) int { return 0 },
	}
}

func parseRequest(req *http.Request) request {
	parsed := request{verb: "list", user: req.Header.Get("Impersonate-User")}
	if req.URL.Query().Has("watch") {
		parsed.verb = "watch"
	}
	_, rest, _ := strings.Cut(req.URL.Path, "/namespaces/")
	parsed.namespace, _, _ = strings.Cut(rest, "/")
	return parsed
}

func (r request) covers(o object) bool { return r.namespace == "" || r.namespace == o.namespace }

func (s *fakeServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	parsed := parseRequest(req)
	s.requests = append(s.requests, parsed)
	if code := s.fault(parsed); code != 0 {
		const status = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`
		return respond(code, fmt.Sprintf(status, code, "the user cannot do that")), nil
	}
	if parsed.verb == "watch" {
		return s.startWatch(req.Context(), parsed), nil
	}
	var items []object
	for _, o := range s.objects {
		if parsed.covers(o) {
			items = append(items, o)
		}
	}
	encoded, err := json.Marshal(items)
	list := fmt.Sprintf(`{"metadata": {"resourceVersion": "%d"}, "items": %s}`, s.version, encoded)
	return respond(http.StatusOK, list), err
}

func respond(code int, body string) *http.Response {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(code)
	_, _ = recorder.WriteString(body)
	return recorder.Result()
}

func (s *fakeServer) startWatch(ctx context.Context, parsed request) *http.Response {
	reader, writer := io.Pipe()
	s.watches[writer] = parsed
	context.AfterFunc(ctx, func() {
		writer.CloseWithError(ctx.Err())
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watches, writer)
	})
	response := respond(http.StatusOK, "")
	response.Body = reader
	return response
}

// withLock runs fn between two moments at which the cache has nothing left to do.
func (s *fakeServer) withLock(fn func()) {
	synctest.Wait()
	s.mu.Lock()
	fn()
	s.mu.Unlock()
	synctest.Wait()
}

// store changes an object without a watch event, as if the event were still on its way.
func (s *fakeServer) store(o object) object {
	s.withLock(func() {
		s.version++
		o.version = s.version
		s.objects[o.namespace+"/"+o.name] = o
	})
	return o
}

func (s *fakeServer) put(o object) object {
	o = s.store(o)
	s.send("MODIFIED", o)
	return o
}

func (s *fakeServer) delete(o object) {
	o = s.store(o)
	s.withLock(func() { delete(s.objects, o.namespace+"/"+o.name) })
	s.send("DELETED", o)
}

func (s *fakeServer) send(eventType string, o object) {
	encoded, _ := o.MarshalJSON()
	s.withLock(func() {
		for writer, watch := range s.watches {
			if watch.covers(o) {
				fmt.Fprintf(writer, `{"type": %q, "object": %s}`, eventType, encoded)
			}
		}
	})
}

// endWatches ends every watch with an error, or normally if err is nil.
func (s *fakeServer) endWatches(err error) {
	s.withLock(func() {
		for writer := range s.watches {
			writer.CloseWithError(err)
		}
	})
}

// dropWatch breaks the connection of one namespace's watch.
func (s *fakeServer) dropWatch(namespace string) {
	s.withLock(func() {
		for writer, watch := range s.watches {
			if watch.namespace == namespace {
				writer.CloseWithError(io.ErrUnexpectedEOF)
			}
		}
	})
}

func (s *fakeServer) setFault(fault func(request) int) { s.withLock(func() { s.fault = fault }) }

func (s *fakeServer) failAll(code int) { s.setFault(func(request) int { return code }) }

func (s *fakeServer) openWatches() (open []request) {
	s.withLock(func() {
		for _, watch := range s.watches {
			open = append(open, watch)
		}
	})
	return open
}

// takeRequests returns the requests since its last call.
func (s *fakeServer) takeRequests() (requests []request) {
	s.withLock(func() {
		requests = s.requests
		s.requests = nil
	})
	return requests
}

// advance moves the bubble's clock. It takes no real time.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
