package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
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
	return call[status.Site](ctx, c, "status", Order{}, readTimeout)
}

// History returns a bundle's runs.
func (c Client) History(ctx context.Context, name string) (status.History, error) {
	return call[status.History](ctx, c, "history", Order{Name: name}, readTimeout)
}

// Run returns one run.
func (c Client) Run(ctx context.Context, name string, id uint64) (status.Run, error) {
	return call[status.Run](ctx, c, "run", Order{Name: name, Run: id}, readTimeout)
}

// Steer waits for an order to be carried out, and returns the status after it.
func (c Client) Steer(ctx context.Context, order Order) (status.Site, error) {
	return call[status.Site](ctx, c, "steer", order, 0)
}

// Delete prunes or removes.
func (c Client) Delete(ctx context.Context, order Order) (Deletion, error) {
	return call[Deletion](ctx, c, "delete", order, 0)
}

// Diff returns what would change.
func (c Client) Diff(ctx context.Context, order Order) (status.Diff, error) {
	return call[status.Diff](ctx, c, "diff", order, 0)
}

func call[A answer](ctx context.Context, c Client, route string, order Order, timeout time.Duration) (value A, err error) {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, c.StateDir) },
		DisableKeepAlives: true,
	}}
	question, err := json.Marshal(order)
	if err != nil {
		return value, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://tender/v1/"+route, bytes.NewReader(question))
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
