package local

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/rendercache"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/internal/trust/sitekey"
	"github.com/tender-edge/tender/store"
)

// maxReadTries covers a daemon that is starting or stopping: it holds the store, but has no socket.
const maxReadTries = 5

// read asks the daemon, or reads the store if no daemon runs.
func read[T any](
	c Client, fromDaemon func(control.Client) (T, error), fromStore func(status.Reader) (T, error),
) (value T, _ error) {
	cfg, configErr := config.Load(c.ConfigFile)
	daemon, err := c.Daemon()
	if err != nil {
		return value, err
	}
	for try := 1; ; try++ {
		value, err = fromDaemon(daemon)
		if err != nil && configErr != nil {
			return value, configErr
		}
		if !errors.Is(err, control.ErrNoDaemon) {
			return value, err
		}
		value, err = readStore(cfg, fromStore)
		if !errors.Is(err, store.ErrInUse) || try == maxReadTries {
			return value, err
		}
	}
}

func readStore[T any](cfg *config.Config, fromStore func(status.Reader) (T, error)) (value T, _ error) {
	db, err := store.OpenReadOnly(cfg.StateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return fromStore(status.Reader{Desired: desired.FromConfig(cfg)})
	}
	if err != nil {
		return value, err
	}
	site, err := desired.Resolve(cfg, cfg.ReadKeys(), db)
	if err == nil {
		sealKeys := rendercache.NewDir(cfg.StateDir, config.SealKey())
		value, err = fromStore(status.Reader{Desired: site, Store: db, SealKeys: sealKeys})
	}
	return value, errors.Join(err, db.Close())
}

// Status returns the site's status. If name is set, the status has only that bundle.
func (c Client) Status(ctx context.Context, name string) (status.Site, error) {
	site, err := read(c,
		func(daemon control.Client) (status.Site, error) { return daemon.Site(ctx) },
		status.Reader.Site)
	if err != nil {
		return site, err
	}
	return status.Only(site, name)
}

// Tree is Status with each bundle's objects, which it gets from the API server.
func (c Client) Tree(ctx context.Context, name string) (site status.Site, _ error) {
	err := c.withDaemon(ctx, func(daemon control.Client) (err error) {
		site, err = daemon.Tree(ctx, name)
		return err
	})
	return site, err
}

// History returns a bundle's runs.
func (c Client) History(ctx context.Context, name string) (status.History, error) {
	return read(c,
		func(daemon control.Client) (status.History, error) { return daemon.History(ctx, name) },
		func(r status.Reader) (status.History, error) { return r.History(name) })
}

// Run returns one of a bundle's runs, with its objects and its evidence.
func (c Client) Run(ctx context.Context, name string, id uint64) (status.Run, error) {
	return read(c,
		func(daemon control.Client) (status.Run, error) { return daemon.Run(ctx, name, id) },
		func(r status.Reader) (status.Run, error) { return r.Run(name, id) })
}

// Provenance returns a bundle's signed records.
func (c Client) Provenance(ctx context.Context, name string) (status.Provenance, error) {
	return read(c,
		func(daemon control.Client) (status.Provenance, error) { return daemon.Provenance(ctx, name) },
		func(r status.Reader) (status.Provenance, error) { return r.Provenance(name) })
}

// BundleNames returns the names for shell completion, or none after an error.
// It reads the status only for the bundles of channels, because that may need more rights than reading the config.
func (c Client) BundleNames(ctx context.Context) []string {
	cfg, err := config.Load(c.ConfigFile)
	if err != nil {
		return nil
	}
	names := cfg.Names()
	if len(cfg.Channels) == 0 {
		return names
	}
	site, _ := c.Status(ctx, "") // Without a status, the config's own bundles are still offered.
	for _, b := range site.Bundles {
		if b.Channel != "" {
			names = append(names, b.Name)
		}
	}
	return names
}

// SiteKeyFile returns the path of the public key that signs this site's reports and provenance.
func (c Client) SiteKeyFile() (string, error) {
	daemon, err := c.Daemon()
	return sitekey.PublicFile(daemon.StateDir), err
}

// SiteKey returns the key in SiteKeyFile, as PEM.
func (c Client) SiteKey() ([]byte, error) {
	file, err := c.SiteKeyFile()
	if err != nil {
		return nil, err
	}
	found, err := keys.LoadPublic(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.WithHint(errors.New("this site has no site key yet"),
			"start the daemon or run `tender run --once`, which creates the key")
	}
	if err != nil {
		return nil, err
	}
	return keys.EncodePublic(found[0]), nil
}
