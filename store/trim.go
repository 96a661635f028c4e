package store

import (
	"cmp"
	"slices"
)

// runsPerRevision leaves room in the history for the retries and repairs of each kept revision.
const runsPerRevision = 4

// Trim calls TrimRevisions, and also shortens the history to 4×keep runs of each kind.
// Each kind is counted apart, so that repairs cannot push updates out of the history.
func (tx *Tx) Trim(keep int) (dropped bool, err error) {
	dropped, err = tx.TrimRevisions(keep)
	if err != nil {
		return false, err
	}
	return dropped, tx.trimRuns(keep * runsPerRevision)
}

// TrimRevisions deletes all but keep revisions, and reports whether it deleted any. Their blobs stay until Sweep.
//
// The revisions in use and the rollback target always stay, even if they are more than keep. Any room that is left
// goes first to earlier good revisions, because the site can roll back to those, and then to the newest revisions.
func (tx *Tx) TrimRevisions(keep int) (dropped bool, err error) {
	state, err := tx.State()
	if err != nil {
		return false, err
	}
	all, err := tx.Revisions()
	if err != nil {
		return false, err
	}
	excess := excessRevisions(state, all, keep)
	for _, revision := range excess {
		if err := tx.table(revisionsTable).delete([]byte(revision.Digest)); err != nil {
			return false, err
		}
	}
	return len(excess) > 0, nil
}

func excessRevisions(state State, newestFirst []Revision, keep int) []Revision {
	inUse := digestsInUse(state)
	optional := slices.DeleteFunc(newestFirst, func(r Revision) bool { return inUse[r.Digest] })
	slices.SortStableFunc(optional, func(a, b Revision) int {
		return cmp.Compare(indexInPast(state, a), indexInPast(state, b))
	})
	room := max(keep-len(inUse), 0)
	return optional[min(room, len(optional)):]
}

func digestsInUse(state State) map[string]bool {
	inUse := map[string]bool{
		state.Wanted.Digest:          true,
		state.Good.Release.Digest:    true,
		state.Attempt.Release.Digest: true,
	}
	if len(state.Past) > 0 {
		inUse[state.Past[0].Release.Digest] = true
	}
	delete(inUse, "")
	return inUse
}

// indexInPast returns len(state.Past) for a revision that is not there, so that such a revision sorts last.
func indexInPast(state State, r Revision) int {
	i := slices.IndexFunc(state.Past, func(past Running) bool { return past.Release.Digest == r.Digest })
	if i < 0 {
		return len(state.Past)
	}
	return i
}

func (tx *Tx) trimRuns(keepPerKind int) error {
	runs, err := tx.Runs()
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, run := range runs {
		counts[run.Kind]++
		if counts[run.Kind] <= keepPerKind {
			continue
		}
		for _, name := range []string{runsTable, resultsTable, evidenceTable} {
			if err := tx.table(name).delete(numberKey(run.ID)); err != nil {
				return err
			}
		}
	}
	return nil
}
