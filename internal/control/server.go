package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tender-edge/tender/internal/status"
)

// Daemon is what the socket offers.
type Daemon interface {
	Site() (status.Site, error)
	History(name string) (status.History, error)
	Run(name string, id uint64) (status.Run, error)
	// Sync polls and makes a pass over one bundle, or over all for an empty name.
	Sync(ctx context.Context, name string) (status.Site, error)
}

// answer is a type that crosses the socket.
type answer interface {
	status.Site | status.History | status.Run
}

// Serve answers on the socket until stop is called.
func Serve(stateDir string, daemon Daemon) (stop func(), err error) {
	listener, err := listen(stateDir)
	if err != nil {
		return nil, fmt.Errorf("make the control socket in %s: %w", stateDir, err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /v1/status", handle(func(*http.Request) (status.Site, error) { return daemon.Site() }))
	mux.Handle("GET /v1/history", handle(func(r *http.Request) (status.History, error) { return daemon.History(r.FormValue("name")) }))
	mux.Handle("GET /v1/run", handle(func(r *http.Request) (status.Run, error) {
		id, _ := strconv.ParseUint(r.FormValue("id"), 10, 64) // there is no run 0
		return daemon.Run(r.FormValue("name"), id)
	}))
	mux.Handle("POST /v1/sync", handle(func(r *http.Request) (status.Site, error) { return daemon.Sync(r.Context(), r.FormValue("name")) }))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends only by stop
	return func() {
		_ = os.Remove(filepath.Join(stateDir, socketName))
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}, nil
}

func handle[A answer](fn func(*http.Request) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := fn(r)
		if _, usage := errors.AsType[status.UsageError](err); usage {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = json.NewEncoder(w).Encode(value) // the caller has gone
		}
	}
}
