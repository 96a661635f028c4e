package policy

import (
	"errors"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/store"
)

// pastActionsKept is how many records outlive their action, in case a restored registry offers the action again.
const pastActionsKept = 200

const predatesLog = "the action is older than the site's record of actions, so it may have run before; " +
	"the record begins anew on a new machine, and after a state folder was lost or restored"

// ErrActionBegun means that an action must not run, because it has a record or the site has no log.
var ErrActionBegun = errors.New("the action has begun before")

// OpenActionLog gives a channel's record a log, if it has none. The site must just have had the channel's newest
// version. An earlier log may have been lost, so none of the actions in that version is ever run.
func OpenActionLog(record store.Feed, now time.Time) store.Feed {
	operations, err := channel.ParseOperations(record.Operations)
	if record.Actions != nil || err != nil {
		return record
	}
	record.Actions = &store.ActionLog{Since: now}
	for _, action := range operations.OpenActions() {
		skipped := store.ActionRecord{ID: action.ID, Outcome: string(ActionOutdated), Message: predatesLog, At: now}
		record.Actions.Records = append(record.Actions.Records, skipped)
	}
	return record
}

// BeginAction adds the first record of an action. It fails with ErrActionBegun for a second one.
func BeginAction(record store.Feed, first store.ActionRecord) (store.Feed, error) {
	if record.Actions == nil || record.Actions.Record(first.ID).ID != "" {
		return record, ErrActionBegun
	}
	operations, _ := channel.ParseOperations(record.Operations) // A record with a log has readable operations.
	isInChannel := map[string]bool{first.ID: true}
	for _, action := range operations.OpenActions() {
		isInChannel[action.ID] = true
	}
	log := store.ActionLog{Since: record.Actions.Since}
	all := append(slices.Clone(record.Actions.Records), first)
	for i, r := range all {
		switch {
		case isInChannel[r.ID]:
			log.Records = append(log.Records, r)
		case len(all)-i <= pastActionsKept:
			log.Records = append(log.Records, store.ActionRecord{ID: r.ID, Outcome: r.Outcome})
		}
	}
	record.Actions = &log
	return record, nil
}

// EndAction replaces the record of an action that is running.
func EndAction(record store.Feed, last store.ActionRecord) store.Feed {
	if record.Actions == nil {
		return record
	}
	log := store.ActionLog{Since: record.Actions.Since, Records: slices.Clone(record.Actions.Records)}
	for i, r := range log.Records {
		if r.ID == last.ID && ActionOutcome(r.Outcome) == ActionRunning {
			log.Records[i] = last
		}
	}
	record.Actions = &log
	return record
}

// DismissActions records actions as being for other sites.
func DismissActions(record store.Feed, ids []string) store.Feed {
	for _, id := range ids {
		// An action that has a record keeps it.
		record, _ = BeginAction(record, store.ActionRecord{ID: id, Outcome: store.ActionForOthers})
	}
	return record
}
