package output

import "github.com/tender-edge/tender/cmd/tender/internal/migration"

// sortBundles puts each bundle after its dependencies, and drops each dependency that closes a cycle.
func (d *draft) sortBundles() {
	byName := map[string]*migration.Bundle{}
	for i, b := range d.Bundles {
		byName[b.Name] = &d.Bundles[i]
	}
	// isOpen is true while a bundle's dependencies are being visited, and false afterwards.
	isOpen := map[string]bool{}
	var sorted []migration.Bundle
	var visit func(b *migration.Bundle)
	visit = func(b *migration.Bundle) {
		isOpen[b.Name] = true
		var kept []string
		for _, name := range b.DependsOn {
			if _, isSeen := isOpen[name]; !isSeen && byName[name] != nil {
				visit(byName[name])
			}
			if isOpen[name] {
				d.note(dependencyCycle, folderOf(b), name)
			} else {
				kept = append(kept, name)
			}
		}
		b.DependsOn = kept
		isOpen[b.Name] = false
		sorted = append(sorted, *b)
	}
	for i, b := range d.Bundles {
		if _, isSeen := isOpen[b.Name]; !isSeen {
			visit(&d.Bundles[i])
		}
	}
	d.Bundles = sorted
}
