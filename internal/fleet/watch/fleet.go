package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/fleet/notify"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
)

// Fleet says what to read, and what to show of it.
type Fleet struct {
	// From is the address or the folder of the reports.
	From   string
	Reader overview.Reader
	// Channel may be nil. Its site keys are used unless Reader has a KeyDir.
	Channel *publisher.Follower
	Filter  overview.Filter
	GroupBy []overview.Fact
}

// read returns all of the fleet or an error, because a part would look like a smaller fleet.
func (f Fleet) read(ctx context.Context) (view overview.View, _ *notify.Reading, err error) {
	var followed publisher.Followed
	if f.Channel != nil {
		if followed, err = f.Channel.Read(ctx, f.Reader.KeyDir == ""); err != nil {
			return view, nil, err
		}
	}
	if followed.DocumentError != nil {
		// The reports matter most when the channel is broken, so this is no reason to show none.
		f.Reader.Note("Cannot read the channel, so the progress below comes from the reports alone: " +
			followed.DocumentError.Error())
	}
	sites, err := f.Reader.Read(ctx, f.From, followed.Keyring)
	if err != nil {
		return view, nil, err
	}
	if cache := f.Reader.Cache; cache != nil && cache.Skipped > 0 {
		f.Reader.Note(fmt.Sprintf("Too many tags belong to no enrolled or expected site, so %d were not read. "+
			"Find out who pushes to %s.", cache.Skipped, f.From))
	}
	now := time.Now()
	// The notifier also gets the sites that lack the filter's bundle: such a site may be back from silence.
	view = overview.NewView(f.Filter.Apply(slices.Clone(sites)), now)
	view.GroupBy(f.GroupBy)
	if followed.Document != nil && followed.Document.Rings != nil {
		view.UsePublished(followed.Document.Rings)
	}
	return view, &notify.Reading{At: now, Sites: sites, Channel: followed.Document, Bundle: f.Filter.Bundle}, nil
}
