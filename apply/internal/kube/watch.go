package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// minWatchDuration is the least time for which a working server keeps a watch open when nothing changes.
const minWatchDuration = 5 * time.Second

// ErrExpired means that the server is up, but that the watch must start again from a new list.
var ErrExpired = errors.New("the watch has expired")

// Change is one event of a watch.
type Change struct {
	// Live is the object's new state, or its last state if Deleted is set.
	Live    *Live
	Deleted bool
}

// Watch is a position in the changes of one kind. Run delivers the changes after that position.
type Watch struct {
	client   *Client
	decoder  decoder
	selector string
	version  string
}

// Open returns a Watch that starts at the present, for ref's kind in ref's namespace or in all namespaces.
// Run then delivers every change to objects that the caller reads after Open has returned.
func (c *Client) Open(ctx context.Context, ref Ref, selector string, depth Depth) (*Watch, error) {
	body, _, err := c.do(ctx, c.listRequest(ref, selector).Param("limit", "1").SetHeader("Accept", acceptMetadataList))
	if err != nil {
		return nil, err
	}
	var list partialObject
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("read a list of %s: %w", ref.Resource, err)
	}
	version := list.Metadata.ResourceVersion
	return &Watch{client: c, decoder: c.decoder(ref, depth), selector: selector, version: version}, nil
}

// ListAndOpen is List, and also returns a Watch that starts exactly where the list ends.
func (c *Client) ListAndOpen(
	ctx context.Context, ref Ref, selector string, depth Depth, each func(*Live),
) (*Watch, error) {
	decoder := c.decoder(ref, depth)
	request := func() *rest.Request { return c.listRequest(ref, selector).SetHeader("Accept", decoder.acceptList()) }
	version, err := c.listPages(ctx, request, func(item []byte) error {
		live, err := decoder.decode(item)
		if err == nil {
			each(live)
		}
		return err
	})
	return &Watch{client: c, decoder: decoder, selector: selector, version: version}, err
}

// Version returns the resourceVersion up to which all changes have been delivered.
func (w *Watch) Version() string { return w.version }

// Run calls onStart once the server has accepted the watch. It then calls onChange until the watch breaks or ctx
// ends. It always returns an error, and changes after that error may be missed.
func (w *Watch) Run(ctx context.Context, onStart func(), onChange func(Change)) error {
	onStart = sync.OnceFunc(onStart)
	// The server ends each request after a while, with a bookmark to continue from.
	for {
		versionBefore := w.version
		started := time.Now()
		if err := w.runRequest(ctx, onStart, onChange); err != nil {
			return err
		}
		if w.version == versionBefore && time.Since(started) < minWatchDuration {
			return ErrExpired
		}
	}
}

// runRequest returns nil if the server ends the request normally.
func (w *Watch) runRequest(ctx context.Context, onStart func(), onChange func(Change)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := w.client.listRequest(w.decoder.ref, w.selector).
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", w.version).
		SetHeader("Accept", w.decoder.acceptObject())
	// The timeout covers only the wait for the response's header.
	timeout := time.AfterFunc(requestTimeout, cancel)
	body, err := w.client.impersonate(request).Stream(ctx)
	timeout.Stop()
	if err != nil {
		return err
	}
	defer body.Close()
	onStart()
	events := json.NewDecoder(body)
	for {
		var event watchEvent
		err := events.Decode(&event)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := w.handle(event, onChange); err != nil {
			return err
		}
	}
}

type watchEvent struct {
	Type   string
	Object json.RawMessage
}

func (w *Watch) handle(event watchEvent, onChange func(Change)) error {
	switch event.Type {
	case "ERROR":
		return ErrExpired
	case "BOOKMARK":
		bookmark, err := decodeMetadata(w.decoder.ref, event.Object)
		if err != nil {
			return err
		}
		w.version = bookmark.ResourceVersion
	default:
		live, err := w.decoder.decode(event.Object)
		if err != nil {
			return err
		}
		w.version = live.ResourceVersion
		w.client.recordAnswer()
		onChange(Change{Live: live, Deleted: event.Type == "DELETED"})
	}
	return nil
}
