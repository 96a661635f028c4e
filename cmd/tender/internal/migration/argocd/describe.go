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
	// identities are those of its objects, apart from a chart's.
	identities []string
	// isNamespace says that the bundle has only the Namespace of managedNamespaceMetadata.
	isNamespace bool
}

// migration names the bundles, and describes the result.
func (t *tree) migration(names migration.Names) migration.Migration {
	t.shareNamespaces()
	var drafts []*draft
	for _, n := range t.nodes {
		for _, d := range n.bundles {
			d.IsDryRun = d.IsDryRun || n.isDoubted
			if d.Name == "" {
				d.Name = names.Take(d.wishes...)
				drafts = append(drafts, d)
			}
		}
	}
	t.notes = append(t.notes, t.sites.assign(drafts)...)
	t.noteSharedObjects(drafts)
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

func namesOf(drafts []*draft) []string {
	var names []string
	for _, d := range drafts {
		if !slices.Contains(names, d.Name) {
			names = append(names, d.Name)
		}
	}
	return names
}

// noteSharedObjects finds objects that two bundles have at one site. Argo CD only warns of those.
func (t *tree) noteSharedObjects(drafts []*draft) {
	owners := map[string][]*draft{}
	for _, d := range drafts {
		for _, identity := range d.identities {
			isAtItsSites := func(other *draft) bool { return t.sites.covers(other, d) || t.sites.covers(d, other) }
			if at := slices.IndexFunc(owners[identity], isAtItsSites); at >= 0 {
				d.IsDryRun = true
				detail := identity + " is also in the bundle " + owners[identity][at].Name
				t.notes = append(t.notes, migration.Note{Cause: sharedObject, Object: d.id, Detail: detail})
			}
			owners[identity] = append(owners[identity], d)
		}
	}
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
