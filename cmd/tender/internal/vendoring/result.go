package vendoring

import (
	"slices"

	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// Result is what Vendor has done.
type Result struct {
	Dir string `json:"dir"`
	// Created is set if the folder was not a chart folder before.
	Created bool `json:"created"`
	// Range is the version or the range that the folder asks for.
	Range    string    `json:"range,omitempty"`
	Archives []Archive `json:"archives"`
}

// Archive is the chart, or one of its dependencies.
type Archive struct {
	Name            string `json:"name"`
	Version         string `json:"version"`
	PreviousVersion string `json:"previousVersion,omitempty"`
	Change          Change `json:"change"`
	Source          string `json:"source"`
	Digest          string `json:"digest"`
	// File is relative to the folder.
	File       string `json:"file"`
	Dependency bool   `json:"dependency"`
	Verified   bool   `json:"verified"`
}

// Change is what has happened to an archive.
type Change string

// The changes. Updated is also for the same version from another source, or with other content.
const (
	Added     Change = "Added"
	Updated   Change = "Updated"
	Restored  Change = "Restored"
	Unchanged Change = "Unchanged"
	Removed   Change = "Removed"
)

func resultOf(before, after state) Result {
	result := Result{Dir: after.dir, Created: !before.isChartFolder(), Range: after.spec.Version, Archives: []Archive{}}
	gone := slices.DeleteFunc(slices.Clone(before.lock.Archives()), func(old chartfolder.Locked) bool {
		return contains(after.lock, old)
	})
	for _, l := range after.lock.Archives() {
		archive := archiveOf(l, after.lock, Added)
		archive.Verified = l.VerifiedWith != "" && after.spec.Verify != chartfolder.Verify{}
		wasLocked := contains(before.lock, l)
		replaced := slices.IndexFunc(gone, func(old chartfolder.Locked) bool { return old.Name == l.Name })
		switch {
		case wasLocked && before.has(l.File()):
			archive.Change = Unchanged
		case wasLocked:
			archive.Change = Restored
		case replaced >= 0:
			archive.Change = Updated
			archive.PreviousVersion = gone[replaced].Version
			gone = slices.Delete(gone, replaced, replaced+1)
		}
		result.Archives = append(result.Archives, archive)
	}
	for _, old := range gone {
		result.Archives = append(result.Archives, archiveOf(old, before.lock, Removed))
	}
	return result
}

func contains(lock chartfolder.Lock, l chartfolder.Locked) bool {
	return slices.ContainsFunc(lock.Archives(), func(other chartfolder.Locked) bool { return isSame(l, other) })
}

func isSame(a, b chartfolder.Locked) bool {
	return a.File() == b.File() && a.Digest == b.Digest && a.Source == b.Source
}

func archiveOf(l chartfolder.Locked, lock chartfolder.Lock, change Change) Archive {
	return Archive{
		Name: l.Name, Version: l.Version, Change: change, Source: l.Source, Digest: l.Digest, File: l.File(),
		Dependency: l != lock.Chart,
	}
}
