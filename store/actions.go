package store

import (
	"strings"
	"time"
)

// ActionLog is what a site remembers of a channel's actions, so that it runs each at most once.
// A log that may lack a record is worse than none. So a rebuilt or copied store starts a new log.
type ActionLog struct {
	// Since is when the log began, by the site's clock.
	Since time.Time `json:"since"`
	// Records has the oldest first.
	Records []ActionRecord `json:"records,omitempty"`
}

// ActionRecord says what has become of an action. It is stored before the action has any effect.
type ActionRecord struct {
	ID string `json:"id"`
	// Outcome is a policy.ActionOutcome.
	Outcome string    `json:"outcome"`
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

const (
	// ActionRunning is the Outcome of an action that has begun and has not ended.
	ActionRunning = "Running"
	// ActionForOthers is the Outcome of an action whose selector did not match the site. It is never shown.
	ActionForOthers = "ForOthers"
)

// Record returns the record of an action, or the zero value. The log may be nil.
func (l *ActionLog) Record(id string) ActionRecord {
	if l != nil {
		for _, record := range l.Records {
			if record.ID == id {
				return record
			}
		}
	}
	return ActionRecord{}
}

// ForgetActionLogs deletes the ActionLog of every feed.
func (tx siteTx) ForgetActionLogs() error {
	for key := range tx.siteRecords() {
		name, isFeed := strings.CutPrefix(key, feedKeyPrefix)
		if !isFeed {
			continue
		}
		feed, err := tx.Feed(name)
		if err == nil && feed.Actions != nil {
			feed.Actions = nil
			err = tx.SetFeed(name, feed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
