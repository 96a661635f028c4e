package argocd

import (
	"maps"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// draft is a bundle that has no name yet, and has tokens where it will have placeholders.
type draft struct {
	migration.Bundle
	// id is the object that the bundle comes from.
	id string
	// wishes are names for the bundle, the best one first.
	wishes []string
	place  place
	// wave is the last sync wave of the objects that a parent deploys next to its child apps.
	wave      int
	dependsOn []*draft
	// isNamespace says that the bundle has only the Namespace of managedNamespaceMetadata.
	isNamespace bool
}

// migration names the bundles, and describes the result.
func (t *tree) migration(names migration.Names) migration.Migration {
	t.shareNamespaces()
	var drafts []*draft
	for _, n := range t.nodes {
		for _, d := range n.bundles {
			if d.Name == "" {
				d.Name = names.Take(d.wishes...)
				drafts = append(drafts, d)
			}
		}
	}
	t.notes = append(t.notes, t.sites.assign(drafts)...)
	t.orderWaves()

	var m migration.Migration
	for _, d := range drafts {
		t.notes = append(t.notes, t.sites.variables.fill(d)...)
		d.DependsOn = namesOf(d.dependsOn)
		m.Bundles = append(m.Bundles, d.Bundle)
	}
	for _, n := range t.nodes {
		app := migration.App{Object: idOf(n.object), Bundles: namesOf(n.bundles), IsConverted: n.isConverted}
		m.Apps = append(m.Apps, app)
		if slices.ContainsFunc(t.notes, isNote(definedTwice, app.Object)) {
			for i := range m.Bundles {
				m.Bundles[i].IsDryRun = m.Bundles[i].IsDryRun || slices.Contains(app.Bundles, m.Bundles[i].Name)
			}
		}
	}
	if len(t.sites.variables.bySite) > 0 {
		m.Sites = t.sites.variables.bySite
	}
	seen := map[migration.Note]bool{}
	for _, note := range t.notes {
		note.Detail = t.sites.variables.withNames(note.Detail)
		if !seen[note] {
			m.Notes = append(m.Notes, note)
		}
		seen[note] = true
	}
	return m
}

func isNote(cause migration.Cause, id string) func(migration.Note) bool {
	return func(note migration.Note) bool { return note.Cause == cause && note.Object == id }
}

func namesOf(drafts []*draft) []string {
	var names []string
	for _, d := range drafts {
		if !slices.Contains(names, d.Name) {
			names = append(names, d.Name)
		}
	}
	return names
}

// shareNamespaces leaves one bundle for a Namespace that several Applications manage, since an object has one owner.
func (t *tree) shareNamespaces() {
	first := map[string]*draft{}
	for _, n := range t.nodes {
		for i, d := range n.bundles {
			key := t.key(d.place, d.Namespace)
			switch {
			case !d.isNamespace || first[key] == d:
			case first[key] == nil:
				first[key] = d
			default:
				if !maps.EqualFunc(first[key].Files, d.Files, slices.Equal) {
					first[key].IsDryRun = true
					note := migration.Note{Cause: fieldNotConverted, Object: d.id, Detail: namespaceConflict}
					t.notes = append(t.notes, note)
				}
				n.bundles[i] = first[key]
				for _, other := range n.bundles {
					if at := slices.Index(other.dependsOn, d); at >= 0 {
						other.dependsOn[at] = first[key]
					}
				}
			}
		}
	}
}

const namespaceConflict = "spec.syncPolicy.managedNamespaceMetadata, which another Application sets differently"
