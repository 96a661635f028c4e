package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tender-edge/tender/internal/status"
)

// readTimeout bounds the questions that a working daemon answers at once.
const readTimeout = 10 * time.Second

// ErrNoDaemon means that nothing listens on the socket.
var ErrNoDaemon = errors.New("the daemon is not running")

// Client asks the daemon of one state folder.
type Client struct {
	StateDir string
}

// Site returns the status of the box.
func (c Client) Site(ctx context.Context) (status.Site, error) {
	return call[status.Site](ctx, c, http.MethodGet, "status", nil)
}

// History returns a bundle's runs.
func (c Client) History(ctx context.Context, name string) (status.History, error) {
	return call[status.History](ctx, c, http.MethodGet, "history", url.Values{"name": {name}})
}

// Run returns one run.
func (c Client) Run(ctx context.Context, name string, id uint64) (status.Run, error) {
	return call[status.Run](ctx, c, http.MethodGet, "run", url.Values{"name": {name}, "id": {strconv.FormatUint(id, 10)}})
}

// Sync waits for a poll and a pass over one bundle, or over all for an empty name.
func (c Client) Sync(ctx context.Context, name string) (status.Site, error) {
	return call[status.Site](ctx, c, http.MethodPost, "sync", url.Values{"name": {name}})
}

func call[A answer](ctx context.Context, c Client, method, route string, query url.Values) (value A, err error) {
	client := http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, c.StateDir) },
		DisableKeepAlives: true,
	}}
	if method == http.MethodGet {
		client.Timeout = readTimeout
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://tender/v1/"+route+"?"+query.Encode(), nil)
	if err != nil {
		return value, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return value, c.explain(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		return value, json.NewDecoder(resp.Body).Decode(&value)
	}
	body, _ := io.ReadAll(resp.Body)
	message := strings.TrimSpace(string(body))
	if resp.StatusCode == http.StatusBadRequest {
		return value, status.UsageError(message)
	}
	return value, errors.New(message)
}

func (c Client) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return ErrNoDaemon
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to open %s; hint: run this as the daemon's user, with sudo for root", c.StateDir)
	default:
		return fmt.Errorf("the daemon of %s did not answer: %w; hint: see its log", c.StateDir, errors.Unwrap(err))
	}
}
