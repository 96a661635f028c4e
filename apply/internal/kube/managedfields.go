package kube

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// handoverManager owns a replica count that no manifest sets, or the size of a claim that cannot shrink.
const handoverManager = "tender-handover"

// manualManagers are the field managers of a person's edits.
// kubectl-create is not among them, because it also owns the object's defaults.
var manualManagers = []string{
	"kubectl-edit", "kubectl-patch", "kubectl-set", "kubectl-replace", "kubectl-label", "kubectl-annotate",
	"kubectl-rollout", "kubectl-client-side-apply", "kubectl",
}

// IsManual reports whether a field manager is a person's kubectl.
func IsManual(manager string) bool { return slices.Contains(manualManagers, manager) }

// managedEntry is one item of metadata.managedFields.
type managedEntry struct {
	Manager     string          `json:"manager,omitempty"`
	Operation   string          `json:"operation,omitempty"`
	APIVersion  string          `json:"apiVersion,omitempty"`
	Time        string          `json:"time,omitempty"`
	FieldsType  string          `json:"fieldsType,omitempty"`
	FieldsV1    json.RawMessage `json:"fieldsV1,omitempty"`
	Subresource string          `json:"subresource,omitempty"`
}

// isOurs reports whether the entry is the one that tender's server-side applies write.
func (e managedEntry) isOurs() bool {
	return e.Manager == Manager && e.Operation == string(metav1.ManagedFieldsOperationApply) && e.Subresource == ""
}

// hasSameWriter reports whether the server would keep the two as one entry.
func (e managedEntry) hasSameWriter(other managedEntry) bool {
	return e.Manager == other.Manager && e.Operation == other.Operation &&
		e.APIVersion == other.APIVersion && e.Subresource == other.Subresource
}

func managedFieldsOf(data []byte) []managedEntry {
	var object partialObject
	_ = json.Unmarshal(data, &object) // An object that is missing or unreadable has no owners.
	return object.Metadata.ManagedFields
}

// OwnedOnlyBy returns the fields of an object's JSON that the given managers own, and no other manager does.
func OwnedOnlyBy(object []byte, managers []string) []FieldPath {
	theirs := fieldSet{}
	others := fieldSet{}
	for _, entry := range managedFieldsOf(object) {
		if entry.Subresource == "" && slices.Contains(managers, entry.Manager) {
			theirs.add(parseFields(entry.FieldsV1))
		} else {
			others.add(parseFields(entry.FieldsV1))
		}
	}
	return theirs.difference(nil, others)
}

// OwnedByOthers returns the fields of an object's JSON that the chosen managers own, and tender does not.
func OwnedByOthers(object []byte, isChosen func(manager string) bool) []FieldPath {
	theirs := fieldSet{}
	ours := fieldSet{}
	handedOver := fieldSet{}
	for _, entry := range managedFieldsOf(object) {
		switch {
		case entry.Manager == Manager:
			ours.add(parseFields(entry.FieldsV1))
		case entry.Manager == handoverManager:
			handedOver.add(parseFields(entry.FieldsV1))
		case isChosen(entry.Manager):
			theirs.add(parseFields(entry.FieldsV1))
		}
	}
	// A field that was handed over does not count as tender's, although tender's entry has it until the next apply.
	return append(theirs.difference(nil, ours), handedOver.difference(nil, nil)...)
}

// entriesEdit changes an object's managedFields. It may modify its argument.
type entriesEdit func(entries []managedEntry) (edited []managedEntry, isChanged bool)

// takeFields moves the fields of the given managers to tender's entry, except those for which keep is true.
func takeFields(managers []string, keep func(FieldPath) bool) entriesEdit {
	isTaken := func(e managedEntry) bool {
		return e.Subresource == "" && !e.isOurs() && slices.Contains(managers, e.Manager)
	}
	return func(entries []managedEntry) (edited []managedEntry, isChanged bool) {
		firstTaken := slices.IndexFunc(entries, isTaken)
		if firstTaken < 0 {
			return entries, false
		}
		ours := entries[firstTaken]
		if i := slices.IndexFunc(entries, managedEntry.isOurs); i >= 0 {
			ours = entries[i]
		}
		ourFields := fieldSet{}
		for _, entry := range entries {
			switch {
			case entry.isOurs():
				ourFields.add(parseFields(entry.FieldsV1))
			// A path in another API version may mean another field.
			case isTaken(entry) && entry.APIVersion == ours.APIVersion:
				kept, moved := parseFields(entry.FieldsV1).split(nil, keep)
				ourFields.add(moved)
				isChanged = isChanged || len(moved) > 0
				if len(kept) > 0 {
					entry.FieldsV1 = kept.encode()
					edited = append(edited, entry)
				}
			default:
				edited = append(edited, entry)
			}
		}
		ours.Manager = Manager
		ours.Operation = string(metav1.ManagedFieldsOperationApply)
		ours.FieldsV1 = ourFields.encode()
		return append(edited, ours), isChanged
	}
}

// returnFields moves paths from tender's entry to the managers that have them in former.
func returnFields(former []managedEntry, paths []FieldPath) entriesEdit {
	return func(entries []managedEntry) ([]managedEntry, bool) {
		if i := slices.IndexFunc(entries, managedEntry.isOurs); i >= 0 {
			fields := parseFields(entries[i].FieldsV1)
			for _, path := range paths {
				fields.remove(path)
			}
			entries[i].FieldsV1 = fields.encode()
		}
		for _, entry := range former {
			fields, _ := parseFields(entry.FieldsV1).split(nil, isOneOf(paths))
			if entry.Manager != Manager && len(fields) > 0 {
				entries = addFields(entries, entry, fields)
			}
		}
		return entries, true
	}
}

// addFields gives fields to the manager of writer, which may have an entry already.
func addFields(entries []managedEntry, writer managedEntry, fields fieldSet) []managedEntry {
	i := slices.IndexFunc(entries, writer.hasSameWriter)
	if i < 0 {
		writer.FieldsV1 = fields.encode()
		return append(entries, writer)
	}
	fields.add(parseFields(entries[i].FieldsV1))
	entries[i].FieldsV1 = fields.encode()
	return entries
}
