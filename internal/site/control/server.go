package control

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
)

// Request is a command's arguments. Each verb reads the fields that it has flags for.
type Request struct {
	Verb Verb
	// Name is the bundle, or empty for all.
	Name   string
	Run    uint64
	Now    bool
	Repair bool
	For    time.Duration
	Reason string
	To     string
	DryRun bool
	Data   bool
	// Forget drops an orphan's records, and leaves its objects.
	Forget bool
	// Detached lets it go on when the caller stops waiting.
	Detached bool
	// Only, unless nil, is what a person has been shown and has agreed to.
	Only []apply.ID

	// File is what a person calls the first of Files, which cross the socket open.
	File                      string
	Files                     []*os.File `json:"-"`
	AllowDowngrade, AllImages bool
}

// Verb is the command that gave a Request.
type Verb string

// The verbs of Do, then those of Delete and Import.
const (
	Sync     Verb = "sync"
	Hold     Verb = "hold"
	Resume   Verb = "resume"
	Retry    Verb = "retry"
	Rollback Verb = "rollback"
	Prune    Verb = "prune"
	Remove   Verb = "remove"
	Import   Verb = "import"
)

// Deletion is the answer of Delete.
type Deletion struct {
	status.Deletion
	// Deleted are the objects that were, or would be, deleted.
	Deleted []apply.ID `json:"Doomed"`
}

// Vitals is the answer of Probe.
type Vitals struct {
	Version string
	// ConfigFile is the absolute path of the daemon's config. It is empty if the daemon is too old to report it.
	ConfigFile string
	// Started tells one daemon from the next.
	Started time.Time
	// Stuck says why the daemon needs a restart.
	Stuck string
	// NotReady says why the daemon cannot work for now.
	NotReady string `json:"Hindered"`
}

// Daemon is what the socket offers.
type Daemon interface {
	Site() (status.Site, error)
	History(name string) (status.History, error)
	Run(name string, id uint64) (status.Run, error)
	Provenance(name string) (status.Provenance, error)
	Do(context.Context, Request) (status.Site, error)
	Delete(context.Context, Request) (Deletion, error)
	Import(context.Context, Request, func(status.Progress)) (status.Import, error)
	Diff(context.Context, Request) (status.Diff, error)
	Tree(context.Context, Request) (status.Site, error)
	Reload(context.Context, Request) (status.Site, error)
	Probe(context.Context, Request) (Vitals, error)
	Examine(context.Context, Request) (doctor.Report, error)
	CheckHelm(context.Context, Request) (doctor.Report, error)
	Watch(context.Context, func(status.Site) error) error
}

// answer is a type that crosses the socket.
type answer interface {
	status.Site | status.History | status.Run | status.Provenance | Deletion | status.Diff | Vitals | doctor.Report
}

// stopTime lets commands under way, whose context has ended, record how far they got.
const stopTime = 10 * time.Second

// Serve answers on the socket until stop is called. Commands end with ctx.
func Serve(ctx context.Context, stateDir string, daemon Daemon) (stop func(), err error) {
	listener, err := listen(stateDir)
	if err != nil {
		return nil, fmt.Errorf("cannot create the control socket in %s: %w", stateDir, err)
	}
	server := &http.Server{
		Handler: routes(daemon), ReadHeaderTimeout: 10 * time.Second, ConnContext: withCarrier,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go server.Serve(carriers{listener}) //nolint:errcheck // it ends only by stop
	return func() {
		_ = os.Remove(filepath.Join(stateDir, socketName))
		ctx, cancel := context.WithTimeout(context.Background(), stopTime)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}, nil
}

// routes keeps its paths and JSON names across releases, since the command may be newer than the daemon that runs.
func routes(daemon Daemon) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/status", handle(func(context.Context, Request) (status.Site, error) { return daemon.Site() }))
	mux.Handle("POST /v1/history", handle(func(_ context.Context, r Request) (status.History, error) {
		return daemon.History(r.Name)
	}))
	mux.Handle("POST /v1/run", handle(func(_ context.Context, r Request) (status.Run, error) {
		return daemon.Run(r.Name, r.Run)
	}))
	mux.Handle("POST /v1/provenance", handle(func(_ context.Context, r Request) (status.Provenance, error) {
		return daemon.Provenance(r.Name)
	}))
	mux.Handle("POST /v1/steer", handle(daemon.Do))
	mux.Handle("POST /v1/delete", handle(daemon.Delete))
	mux.Handle("POST /v1/diff", handle(daemon.Diff))
	mux.Handle("POST /v1/tree", handle(daemon.Tree))
	mux.Handle("POST /v1/reload", handle(daemon.Reload))
	mux.Handle("POST /v1/probe", handle(daemon.Probe))
	mux.Handle("POST /v1/examine", handle(daemon.Examine))
	mux.Handle("POST /v1/helm", handle(daemon.CheckHelm))
	mux.Handle("POST /v1/import", serveImport(daemon))
	mux.Handle("POST /v1/watch", stream(daemon))
	return mux
}

func handle[A answer](fn func(context.Context, Request) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var value A
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			value, err = fn(r.Context(), request)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(value) // the caller has gone
	}
}

// stream sends one status after another. Its end tells the client that the daemon has gone.
func stream(daemon Daemon) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Only once the body is read does the server notice a caller that has gone.
		_, _ = io.Copy(io.Discard, r.Body)
		_ = daemon.Watch(r.Context(), func(site status.Site) error { return writeLine(w, site) })
	}
}
