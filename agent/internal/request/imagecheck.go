package request

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/source"
)

const (
	imageCheckTimeout = 10 * time.Second
	// imageRecheck is the kubelet's own longest pause between two pulls.
	imageRecheck = 5 * time.Minute
)

// HasImage is apply.Request.HasImage, with the logins and certificates of the config.
func (b Builder) HasImage(ctx context.Context, image string) (bool, error) {
	cfg := b.Site.Current().Config()
	return askForImage(ctx, image, cfg.Registries, b.Env.Link(cfg, imageCheckTimeout))
}

// askForImage sends a HEAD to the image's own registry. A mirror's answer would prove nothing.
func askForImage(ctx context.Context, image string, all map[string]source.Registry, link registry.Link) (bool, error) {
	name, err := images.Parse(image)
	if err != nil {
		return false, err
	}
	// RFC 6761 reserves the domain. Sites use it for images that are only ever imported.
	if host := (&url.URL{Host: name.Host}).Hostname(); strings.HasSuffix(host, ".invalid") {
		return false, fmt.Errorf("%s is not the name of a registry", host)
	}
	_, err = report.Host(name.Host, all, link).Repository(name.Repository, "").Resolve(ctx, name.Reference())
	if problem.Is(err, problem.SourceNotFound) {
		return false, nil
	}
	return err == nil, err
}

// ImageCache keeps the health checks of an unhealthy bundle from asking a registry each time. The zero value is ready.
type ImageCache struct {
	answers map[string]imageAnswer
	expires time.Time
}

type imageAnswer struct {
	exists bool
	err    error
}

// ImageQuestion asks whether a registry has an image.
type ImageQuestion func(ctx context.Context, image string) (bool, error)

// Wrap returns ask with the cache before it.
func (m *ImageCache) Wrap(ask ImageQuestion) ImageQuestion {
	return func(ctx context.Context, image string) (bool, error) {
		if now := time.Now(); now.After(m.expires) {
			m.answers = map[string]imageAnswer{}
			m.expires = now.Add(imageRecheck)
		}
		answer, isKnown := m.answers[image]
		if !isKnown {
			answer.exists, answer.err = ask(ctx, image)
			m.answers[image] = answer
		}
		return answer.exists, answer.err
	}
}
