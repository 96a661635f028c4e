// Package remote connects the commands that publish or inspect artifacts to their registries.
package remote

import (
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// Endpoint is an address from the command line, with the settings that the flags give for its registry.
type Endpoint struct {
	Ref      source.Ref
	Settings source.Registry
}

// Parse returns the endpoint for an oci:// address. Its error is a usage error.
func Parse(url string, settings source.Registry) (Endpoint, error) {
	ref, err := source.ParseRef(url)
	if err != nil {
		return Endpoint{}, problem.AsUsage(err)
	}
	if err := CheckSettings(settings); err != nil {
		return Endpoint{}, err
	}
	return Endpoint{Ref: ref, Settings: settings}, nil
}

// CheckSettings returns a usage error for flags that do not go together.
func CheckSettings(settings source.Registry) error {
	if (settings.CertFile == "") != (settings.KeyFile == "") {
		return problem.Usage("--cert-file and --key-file must be used together",
			"pass the client certificate with --cert-file, and its private key with --key-file")
	}
	return nil
}

// ParseTag is Parse for an address that sites follow, which has a tag and no digest.
func ParseTag(url string, settings source.Registry) (Endpoint, error) {
	e, err := Parse(url, settings)
	if err == nil && (e.Ref.Tag == "" || e.Ref.Digest != "") {
		return e, problem.Usage(url+" must have a tag, and must not have a digest",
			"use the exact URL that the sites follow, in the form oci://HOST/REPOSITORY:TAG")
	}
	return e, err
}

// Registries returns the settings by host name.
func (e Endpoint) Registries() map[string]source.Registry {
	return map[string]source.Registry{e.Ref.Host: e.Settings}
}

// Host connects to a registry. The endpoint's settings apply only to the
// endpoint's own registry. With 0 connections, the default limit applies.
func (e Endpoint) Host(name string, connections int) *registry.Host {
	return report.Host(name, e.Registries(), NewLink(connections))
}

// NewClient returns a client for bundles and channels. onWarning may be nil.
func NewClient(registries map[string]source.Registry, onWarning func(string)) *source.Client {
	return source.NewClient(source.Options{
		Registries: registries,
		UserAgent:  version.UserAgent(),
		OnWarning:  onWarning,
	})
}

// Hosts returns a function that connects to any registry, once for each name.
// A registry that has no settings is reached with TLS, and caFile is trusted for it.
func Hosts(registries map[string]source.Registry, caFile string) func(name string) *registry.Host {
	hosts := map[string]*registry.Host{}
	return func(name string) *registry.Host {
		if hosts[name] == nil {
			settings := map[string]source.Registry{registry.APIHost(name): {CAFile: caFile}}
			maps.Copy(settings, registries)
			hosts[name] = report.Host(name, settings, NewLink(0))
		}
		return hosts[name]
	}
}

// NewLink returns how commands use the network. With 0 connections, the default limit applies.
func NewLink(connections int) registry.Link {
	return registry.Link{UserAgent: version.UserAgent(), StallTimeout: time.Minute, Connections: connections}
}

// WithTempBlobs calls fn with a blob store in a temporary folder, and deletes the folder afterwards.
func WithTempBlobs(ctx context.Context, fn func(source.Blobs) error) error {
	dir, err := os.MkdirTemp("", "tender-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := store.Open(ctx, dir)
	if err != nil {
		return err
	}
	err = fn(db.Blobs())
	return errors.Join(err, db.Close())
}
