package argocd

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// assemble makes bundles of an Application's sources: one for each chart, and the last of them gets the other objects.
func assemble(app application, all []content, r *result) error {
	var charts []*chart
	var objects []manifests.Object
	for _, c := range withoutRepeats(all, app.spec.Destination.Namespace) {
		if c.chart != nil {
			charts = append(charts, c.chart)
			continue
		}
		for _, o := range c.objects {
			if belongsToArgoCD(o.Object) {
				r.argoObjects = append(r.argoObjects, o.Object)
				continue
			}
			if o.IsEncrypted() {
				r.doubt(mayDiffer, "tender decrypts "+o.GetKind()+"/"+o.GetName()+", which Argo CD by itself does not")
			}
			objects = append(objects, o)
		}
	}
	for _, c := range charts {
		r.bundles = append(r.bundles, chartBundle(c, app.wishes, len(charts) > 1))
	}
	for i, part := range splitAtChildren(objects, r.argoObjects) {
		files, isEncrypted, err := manifests.Write(part)
		if err != nil {
			return err
		}
		if len(charts) > 0 && len(r.argoObjects) == 0 && !manifests.HasKustomization(files, ".") {
			addResources(r.bundles[len(charts)-1], files, isEncrypted)
			r.bundles[len(charts)-1].identities = identitiesOf(part, app.spec.Destination.Namespace)
			continue
		}
		d := &draft{wishes: app.wishes, Bundle: migration.Bundle{Files: files, NeedsDecryptionKey: isEncrypted}}
		d.identities = identitiesOf(part, app.spec.Destination.Namespace)
		byWave := func(a, b manifests.Object) int { return cmp.Compare(waveOf(a.Object), waveOf(b.Object)) }
		d.wave = waveOf(slices.MaxFunc(part, byWave).Object)
		if i > 0 {
			d.wishes = suffixed(app.wishes, "wave-"+strconv.Itoa(d.wave))
		}
		r.bundles = append(r.bundles, d)
	}
	if len(charts) > 1 {
		r.note(settingNotConverted, "spec.sources: each chart is a bundle; set dependsOn if one must wait for another")
	}
	return nil
}

func chartBundle(c *chart, wishes []string, isOneOfSeveral bool) *draft {
	d := &draft{wishes: wishes, Bundle: migration.Bundle{
		Files:              c.files,
		Chart:              &c.spec,
		RunningVersion:     c.runningVersion,
		WasAlwaysAnInstall: true,
		NeedsDecryptionKey: c.isEncrypted,
	}}
	if isOneOfSeveral {
		name := helmchart.ReadMetadata(c.files, helmchart.Dir).Name
		d.wishes = suffixed(wishes, cmp.Or(name, path.Base(c.spec.Chart)))
	}
	if slices.Equal(c.spec.ValuesFiles, []string{chartfolder.ValuesFile}) && c.files[chartfolder.ValuesFile] != nil {
		c.spec.ValuesFiles = nil
	}
	return d
}

func addResources(d *draft, files migration.Files, isEncrypted bool) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		d.Files["manifests/"+name] = files[name]
		d.Chart.Resources = append(d.Chart.Resources, "manifests/"+name)
	}
	d.NeedsDecryptionKey = d.NeedsDecryptionKey || isEncrypted
}

func suffixed(wishes []string, suffix string) []string {
	var all []string
	for _, wish := range wishes {
		all = append(all, wish+"-"+suffix)
	}
	return all
}

// withoutRepeats keeps the last copy of each object. A chart cannot lose an object but by a patch. So a chart
// whose copy comes first keeps the object, and gets a patch that makes it the last copy.
func withoutRepeats(all []content, namespace string) []content {
	last := map[string]manifests.Object{}
	ofChart := map[string]bool{}
	for _, c := range all {
		for _, o := range c.objects {
			last[identityOf(o, namespace)] = o
			ofChart[identityOf(o, namespace)] = ofChart[identityOf(o, namespace)] || c.chart != nil
		}
	}
	var kept []content
	for _, c := range all {
		var objects []manifests.Object
		for _, o := range c.objects {
			identity := identityOf(o, namespace)
			isLast := o.GetName() == "" || last[identity].Unstructured == o.Unstructured
			switch {
			case c.chart != nil && !isLast && !slices.ContainsFunc(c.objects, isSameAs(last[identity])):
				c.chart.spec.Patches = append(c.chart.spec.Patches, replacement(o, last[identity]))
			case c.chart == nil && isLast && (o.GetName() == "" || !ofChart[identity]):
				objects = append(objects, o)
			}
		}
		kept = append(kept, content{chart: c.chart, objects: objects})
	}
	return kept
}

func isSameAs(o manifests.Object) func(manifests.Object) bool {
	return func(other manifests.Object) bool { return other.Unstructured == o.Unstructured }
}

func identityOf(o manifests.Object, namespace string) string {
	namespace = cmp.Or(o.GetNamespace(), namespace)
	if kustomize.IsClusterScoped(o.GetAPIVersion(), o.GetKind()) {
		namespace = ""
	}
	return path.Join(o.GroupVersionKind().GroupKind().String(), namespace, o.GetName())
}

func identitiesOf(objects []manifests.Object, namespace string) (all []string) {
	for _, o := range objects {
		if o.GetName() != "" {
			all = append(all, identityOf(o, namespace))
		}
	}
	return all
}

// replacement returns a patch that turns one object into another.
func replacement(from, to manifests.Object) chartfolder.Patch {
	var operations []map[string]any
	for _, key := range slices.Sorted(maps.Keys(from.Object.Object)) {
		if _, isKept := to.Object.Object[key]; !isKept {
			operations = append(operations, map[string]any{"op": "remove", "path": "/" + key})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(to.Object.Object)) {
		operations = append(operations, map[string]any{"op": "add", "path": "/" + key, "value": to.Object.Object[key]})
	}
	text, _ := yaml.Marshal(operations) // JSON values always encode
	target := chartfolder.Target{Kind: from.GetKind(), Name: regexp.QuoteMeta(from.GetName())}
	target.Namespace = from.GetNamespace()
	return chartfolder.Patch{Patch: string(text), Target: target}
}
