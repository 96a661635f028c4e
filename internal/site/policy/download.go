package policy

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/site/desired"
)

// maxNamedImages is the number of images in a message.
const maxNamedImages = 3

// MayDownload reports whether a bundle may download layers or images at this time.
func MayDownload(site *desired.Site, settings *desired.Bundle, now time.Time) bool {
	return settings.Delivery.IsUrgent() || site.Link.DownloadWindow.Open(now)
}

func waitToDownload(s Snapshot) *Wait {
	window := s.Site.Link.DownloadWindow
	wait := &Wait{
		For: ForDownload,
		Message: "a new revision is available, and will be downloaded during the download window (" +
			cmp.Or(window.String(), "always") + ")",
	}
	if !window.Open(s.Clock.Now) {
		wait.Until = window.Next(s.Clock.Now).UTC()
	}
	return wait
}

// addImageWait adds the images that the nodes lack to the wait for a gate, which may be nil.
func addImageWait(s Snapshot, settings *desired.Bundle, wait *Wait) *Wait {
	if !settings.PrefetchImages {
		return wait
	}
	state := s.State(settings.Name)
	wanted := WantedRelease(settings, state)
	images := state.Images
	switch {
	case wanted == state.Good.Release, images.For == wanted && len(images.Missing) == 0:
		return wait
	case images.For != wanted:
		return cmp.Or(wait, &Wait{For: ForImages, Message: "the nodes have not been checked for the new images yet"})
	}

	missing := "images are missing on some nodes: " +
		strings.Join(images.Missing[:min(len(images.Missing), maxNamedImages)], ", ")
	if more := len(images.Missing) - maxNamedImages; more > 0 {
		missing += fmt.Sprintf(" and %d more", more)
	}
	if wait != nil {
		wait.Message += "; also, " + missing
	} else {
		wait = &Wait{For: ForImages, Message: missing, Blocked: images.Blocked}
		if images.Deferred {
			wait.Message += "; they will be pulled during the download window (" +
				s.Site.Link.DownloadWindow.String() + ")"
			wait.Until = waitToDownload(s).Until
		}
	}
	wait.Images = images.Missing
	return wait
}
