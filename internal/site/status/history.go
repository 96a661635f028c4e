package status

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// History is a bundle's runs, newest first.
type History struct {
	Name string `json:"name"`
	Runs []Run  `json:"runs"`
}

// Run is one pass that changed the cluster, or tried to.
type Run struct {
	ID         uint64         `json:"id"`
	Kind       string         `json:"kind"`
	Digest     string         `json:"digest"`
	Version    string         `json:"version,omitempty"`
	StartedAt  time.Time      `json:"startedAt"`
	FinishedAt time.Time      `json:"finishedAt"`
	Outcome    string         `json:"outcome"`
	Counts     map[string]int `json:"counts"`
	Problems   []Problem      `json:"problems"`
	Managers   []string       `json:"managers,omitempty"`
	// ChangedValues has names only. policy.HelmValues stands for all of a chart's values.
	ChangedValues []string `json:"changedValues,omitempty"`
	HasEvidence   bool     `json:"hasEvidence,omitempty"`
	// Evidence may hold secrets. History leaves it out, because `doctor --support` packs that unencrypted.
	Evidence *Evidence `json:"evidence,omitempty"`
	// Skipped and Objects are filled in only when one run is asked for.
	Skipped []string `json:"skippedFiles,omitempty"`
	Objects []Result `json:"objects,omitempty"`
}

// Result is what a run did to one object.
type Result struct {
	Object   string   `json:"object"`
	Action   string   `json:"action"`
	Message  string   `json:"message,omitempty"`
	Manager  string   `json:"manager,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// History returns the runs that are kept of a bundle.
func (r Reader) History(name string) (History, error) {
	history := History{Name: name, Runs: []Run{}}
	err := r.viewKnown(name, func(tx *store.Tx) error {
		runs, err := tx.Runs()
		for _, run := range runs {
			history.Runs = append(history.Runs, describeRun(tx, run))
		}
		return err
	})
	return history, err
}

// Run returns one run with its per-object results and its evidence.
func (r Reader) Run(name string, id uint64) (Run, error) {
	var run Run
	err := r.viewKnown(name, func(tx *store.Tx) error {
		stored, results, err := tx.Run(id)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		run = r.describeWithEvidence(tx, stored)
		run.Skipped = stored.Skipped
		for _, result := range results {
			run.Objects = append(run.Objects, Result(result))
		}
		return err
	})
	if err == nil && run.ID == 0 {
		err = problem.Usage(fmt.Sprintf("%s has no run %d", name, id),
			fmt.Sprintf("run `tender history %s` to list the stored runs", name))
	}
	return run, err
}

func (r Reader) viewKnown(name string, fn func(*store.Tx) error) error {
	names, err := r.names()
	switch {
	case err != nil:
		return err
	case !slices.Contains(names, name):
		return UnknownBundle(name, names)
	default:
		return r.view(name, fn)
	}
}

func describeRun(tx *store.Tx, stored store.Run) Run {
	run := Run{
		ID: stored.ID, Kind: stored.Kind, Digest: stored.Digest, Version: stored.Version, Outcome: stored.Outcome,
		StartedAt: stored.StartedAt, FinishedAt: stored.FinishedAt, Counts: stored.Counts, Managers: stored.Managers,
		Problems: Problems(stored.Problems), ChangedValues: stored.ChangedValues,
		HasEvidence: tx.Evidence(stored.ID) != nil,
	}
	if run.Counts == nil {
		run.Counts = map[string]int{}
	}
	return run
}
