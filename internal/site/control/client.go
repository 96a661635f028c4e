package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
)

// readTimeout bounds the questions that a working daemon answers at once.
const readTimeout = 10 * time.Second

// ErrNoDaemon means that nothing listens on the socket.
var ErrNoDaemon = errors.New("the daemon is not running")

// ErrNoPermission means that the caller may not open the socket.
var ErrNoPermission = errors.New("no permission")

const logHint = "check the daemon's log, for example with `journalctl -u tender`"

// errCutOff is a connection that ended before the answer had.
var errCutOff = errors.New("did not answer")

// Client asks the daemon of one state folder.
type Client struct {
	StateDir string
}

// Listening reports whether a daemon has the socket open.
func (c Client) Listening() bool {
	conn, err := dial(context.Background(), c.StateDir)
	return err == nil && conn.Close() == nil
}

// Site returns the status of the box.
func (c Client) Site(ctx context.Context) (status.Site, error) {
	return query[status.Site](ctx, c, "status", Request{})
}

// Tree returns the status of one bundle or of all, with their objects.
func (c Client) Tree(ctx context.Context, name string) (status.Site, error) {
	return call[status.Site](ctx, c, "tree", Request{Name: name}, 0)
}

// History returns a bundle's runs.
func (c Client) History(ctx context.Context, name string) (status.History, error) {
	return query[status.History](ctx, c, "history", Request{Name: name})
}

// Run returns one run.
func (c Client) Run(ctx context.Context, name string, id uint64) (status.Run, error) {
	return query[status.Run](ctx, c, "run", Request{Name: name, Run: id})
}

// Provenance returns a bundle's signed records.
func (c Client) Provenance(ctx context.Context, name string) (status.Provenance, error) {
	return query[status.Provenance](ctx, c, "provenance", Request{Name: name})
}

// Do waits for a request to be carried out, and returns the status after it.
func (c Client) Do(ctx context.Context, request Request) (status.Site, error) {
	return call[status.Site](ctx, c, "steer", request, 0)
}

// Delete prunes or removes.
func (c Client) Delete(ctx context.Context, request Request) (Deletion, error) {
	return call[Deletion](ctx, c, "delete", request, 0)
}

// Diff returns what would change.
func (c Client) Diff(ctx context.Context, request Request) (status.Diff, error) {
	return call[status.Diff](ctx, c, "diff", request, 0)
}

// Reload has the daemon read its config again, and returns the status after that.
func (c Client) Reload(ctx context.Context) (status.Site, error) {
	return call[status.Site](ctx, c, "reload", Request{}, 0)
}

// Probe asks whether the daemon is alive and able to work.
func (c Client) Probe(ctx context.Context) (Vitals, error) {
	return query[Vitals](ctx, c, "probe", Request{})
}

// Examine has the daemon check the box as it sees it.
func (c Client) Examine(ctx context.Context) (doctor.Report, error) {
	return call[doctor.Report](ctx, c, "examine", Request{}, 0)
}

// CheckHelm has the daemon check that it can run helm for the bundles that need it.
func (c Client) CheckHelm(ctx context.Context) (doctor.Report, error) {
	return call[doctor.Report](ctx, c, "helm", Request{}, 0)
}

// Watch calls each with the status and with every change of it. It always returns an error.
func (c Client) Watch(ctx context.Context, each func(status.Site) error) error {
	body, err := c.send(ctx, "watch", Request{}, 0)
	if err != nil {
		return err
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var site status.Site
		if decoder.Decode(&site) != nil {
			return cmp.Or(ctx.Err(), ErrNoDaemon)
		}
		if err := each(site); err != nil {
			return err
		}
	}
}

// query is a call that changes nothing, and so can be made again. A daemon that
// dies takes connections for a moment longer, and resets them.
func query[A answer](ctx context.Context, c Client, route string, request Request) (value A, err error) {
	for pause := time.Millisecond; ; pause *= 2 {
		value, err = call[A](ctx, c, route, request, readTimeout)
		if !errors.Is(err, errCutOff) || pause > time.Second {
			return value, err
		}
		time.Sleep(pause)
	}
}

func call[A answer](
	ctx context.Context, c Client, route string, request Request, timeout time.Duration,
) (value A, err error) {
	body, err := c.send(ctx, route, request, timeout)
	if err != nil {
		return value, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return value, c.explain(ctx, err)
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

func (c Client) send(ctx context.Context, route string, request Request, timeout time.Duration) (io.ReadCloser, error) {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx, c.StateDir)
			if err != nil {
				return nil, err
			}
			return carry(conn, request.Files), nil
		},
		DisableKeepAlives: true,
	}}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://tender/v1/"+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, c.explain(ctx, errors.Unwrap(err))
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	message, _ := io.ReadAll(resp.Body)
	hint, _ := url.QueryUnescape(resp.Header.Get(hintHeader)) // a damaged hint is left out
	failed := failure{Message: strings.TrimSpace(string(message)), Hint: hint}
	switch resp.StatusCode {
	case http.StatusBadRequest:
		failed.IsUsage = true
		return nil, failed.err()
	case http.StatusServiceUnavailable:
		return nil, ErrNoDaemon
	case http.StatusNotFound:
		return nil, problem.WithHint(errors.New("the daemon does not know this command"),
			"restart the daemon, so that it runs the same version of tender as this command")
	default:
		return nil, failed.err()
	}
}

func (c Client) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return ErrNoDaemon
	case errors.Is(err, fs.ErrPermission):
		return problem.WithHint(fmt.Errorf("%w to open %s", ErrNoPermission, c.StateDir),
			"run the command with sudo, or as the user that the daemon runs as")
	case errors.Is(err, context.DeadlineExceeded):
		const format = "the daemon for the state folder %s did not answer within %s"
		return problem.WithHint(fmt.Errorf(format, c.StateDir, readTimeout), logHint)
	default:
		return problem.WithHint(fmt.Errorf("the daemon for the state folder %s %w: %w", c.StateDir, errCutOff, err),
			logHint)
	}
}
