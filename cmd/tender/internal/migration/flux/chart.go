package flux

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// chartFinder says in a HelmRelease's bundle where the chart comes from.
//
// In several cases Flux adds metadata to the chart's version. Charts put the version into the labels of their pods,
// so the bundle has to add the same metadata, or the pods would restart.
type chartFinder struct {
	*app
	cluster *cluster
	flux    installation
	// running is the version with that metadata. It is empty without a dump.
	running string
}

func (f chartFinder) find(spec releaseSpec) {
	from := spec.ChartRef.from(f.ref)
	o := f.cluster.objects[from]
	switch {
	case spec.ChartRef.Name == "":
		f.fromTemplate(f.ref, spec.Chart.Spec)
	case from.kind == kindArtifact:
		f.copyChart(f.cluster.sources.read(f.app, from, 0).files, ".")
		if !f.flux.hasFeatureGate("DisableChartDigestTracking") {
			f.setMetadata("the digest of " + from.String())
		}
	case o == nil:
		f.fail(objectMissing, from.String())
	case from.kind == kindOCI:
		f.fromOCIRepository(o)
	default:
		template, _ := read[chartSpec](f.app, o)
		f.fromTemplate(o.ref, template)
	}
}

// setMetadata takes the version's metadata from the dump. what describes the metadata, in case there is no dump.
func (f chartFinder) setMetadata(what string) {
	if f.running == "" {
		f.doubt(chartVersion, "Flux adds "+what)
	}
	_, f.main.Chart.VersionMetadata, _ = strings.Cut(f.running, "+")
}

func (f chartFinder) fromOCIRepository(o *object) {
	spec := f.readRepository(o)
	chart := f.main.Chart
	chart.Chart = strings.TrimSuffix(migration.WithoutLogin(spec.URL), "/")
	chart.Version = cmp.Or(spec.Ref.Semver, spec.Ref.Tag)
	running, metadata, _ := strings.Cut(f.running, "+")
	if !isVersion(chart.Version) {
		f.main.RunningVersion = running
		// Flux drops the "v" from a version, and the revision has the tag as it is.
		if tag, _, _ := strings.Cut(o.statusText("artifact", "revision"), "@"); tag == "v"+running {
			f.main.RunningVersion = tag
		}
	}
	if _, err := semver.NewConstraint(chart.Version); (err != nil && !isVersion(chart.Version)) ||
		spec.Ref.SemverFilter != "" {
		chart.Version = cmp.Or(f.main.RunningVersion, spec.Ref.Semver)
		if running == "" {
			f.doubt(chartVersion, o.String()+" selects the chart by a filter, or by a ref that is no version")
		}
	}
	_, digest, _ := strings.Cut(spec.Ref.Digest, ":")
	switch {
	case f.running != "" && len(metadata) == 12:
		chart.VersionMetadata = metadata
	case f.running == "" && !f.flux.hasFeatureGate("DisableChartDigestTracking"):
		chart.VersionMetadata = cmp.Or(digest[:min(len(digest), 12)], chartfolder.ManifestDigest)
	}
	if digest != "" {
		f.note(chartSignature, "Flux pins the manifest "+spec.Ref.Digest)
	}
	if spec.Verify != nil {
		f.setKey(o.namespace, spec.Verify.verification)
	}
}

// isVersion reports whether a tag is one whole version. In a tag, "_" stands for "+".
func isVersion(tag string) bool {
	_, err := semver.StrictNewVersion(strings.ReplaceAll(strings.TrimPrefix(tag, "v"), "_", "+"))
	return err == nil
}

func (f chartFinder) readRepository(o *object) sourceSpec {
	if o.mayHoldSecrets {
		f.fail(secretsInDump, o.String()+", applied by "+o.owner.String())
	}
	spec, _ := read[sourceSpec](f.app, o)
	hasLogin := spec.SecretRef.Name+spec.CertSecretRef.Name+spec.ServiceAccountName != "" ||
		cmp.Or(spec.Provider, "generic") != "generic" || spec.URL != migration.WithoutLogin(spec.URL)
	if hasLogin || spec.Insecure {
		f.note(chartLogin, migration.WithoutLogin(spec.URL))
	}
	if spec.Suspend && f.running == "" {
		f.doubt(suspended, o.String())
	}
	return spec
}

// fromTemplate reads the spec of a HelmChart. holder is the object that has the spec.
func (f chartFinder) fromTemplate(holder ref, spec chartSpec) {
	from := spec.SourceRef.from(holder)
	valuesFiles := spec.ValuesFiles
	if spec.ValuesFile != "" {
		valuesFiles = append([]string{spec.ValuesFile}, valuesFiles...)
	}
	if spec.Suspend && f.running == "" {
		f.doubt(suspended, holder.String())
	}
	switch o := f.cluster.objects[from]; {
	case spec.Chart == "":
		f.fail(invalidObject, "the HelmRelease names no chart")
	case from.kind != "HelmRepository":
		files := f.cluster.sources.read(f.app, from, 0).files
		f.copyChart(files, spec.Chart)
		f.replaceDefaults(files, valuesFiles, spec.IgnoreMissingValuesFiles)
		if spec.ReconcileStrategy == "Revision" {
			f.setMetadata("the revision of " + from.String())
			return
		}
	case o == nil:
		f.fail(objectMissing, from.String())
	default:
		f.fromHelmRepository(o, spec)
		f.listValuesFiles(valuesFiles, spec.IgnoreMissingValuesFiles)
	}
	if len(valuesFiles) > 0 {
		f.setMetadata("the HelmChart's generation, because of valuesFiles")
		f.main.RunningVersion, _, _ = strings.Cut(f.main.RunningVersion, "+")
	}
}

func (f chartFinder) fromHelmRepository(o *object, spec chartSpec) {
	url := strings.TrimSuffix(migration.WithoutLogin(f.readRepository(o).URL), "/")
	chart := f.main.Chart
	if strings.HasPrefix(url, "oci://") {
		chart.Chart = url + "/" + spec.Chart
	} else {
		chart.Chart = spec.Chart
		chart.Repo = url
	}
	if spec.Version != "*" {
		chart.Version = spec.Version
	}
	f.main.RunningVersion = f.running
	if spec.Verify != nil {
		f.setKey(o.namespace, *spec.Verify)
	}
}

// listValuesFiles cannot do all that Flux does, which puts the merged files in the place of the chart's values.yaml.
func (f chartFinder) listValuesFiles(names []string, mayBeMissing bool) {
	for i, name := range names {
		isDefaults := manifests.Clean(name) == chartfolder.ValuesFile
		if isDefaults != (i == 0) || mayBeMissing {
			f.doubt(unknownField, "valuesFiles must start with values.yaml, and each file must exist")
		}
		if !isDefaults {
			f.main.Chart.ValuesFiles = append(f.main.Chart.ValuesFiles, manifests.Clean(name))
		}
	}
}

// setKey copies a cosign public key that the repository has in clear text.
func (f chartFinder) setKey(namespace string, v verification) {
	var keys []string
	if secret := f.cluster.objects[ref{kindSecret, namespace, v.SecretRef.Name}]; secret != nil {
		for name, key := range dataOf(secret.actual) {
			if strings.HasSuffix(name, ".pub") {
				keys = append(keys, key)
			}
		}
	}
	isCosign := cmp.Or(v.Provider, "cosign") == "cosign" && f.main.Chart.IsOCI()
	if !isCosign || len(keys) != 1 || !strings.HasPrefix(keys[0], "-----BEGIN PUBLIC KEY-----") {
		f.note(chartSignature, "")
		return
	}
	f.main.Chart.Verify.Key = "cosign.pub"
	f.main.Files[f.main.Chart.Verify.Key] = []byte(keys[0])
}

func (f chartFinder) copyChart(files migration.Files, dir string) {
	dir = manifests.Clean(dir)
	switch archive, isPacked := files[dir]; {
	case isPacked:
		chart, _ := helm.Unpack(archive) // a broken archive has no Chart.yaml
		copyFolder(f.main.Files, helmchart.Dir, chart, ".")
	case dir == "." && len(files) > 0 && !helmchart.IsIn(files, dir):
		// An artifact may have the chart in its only folder, as an archive does.
		top, _, _ := strings.Cut(slices.Min(slices.Collect(maps.Keys(files))), "/")
		helmchart.Copy(f.main.Files, files, top)
	default:
		helmchart.Copy(f.main.Files, files, dir)
	}
	if !helmchart.IsIn(f.main.Files, helmchart.Dir) {
		f.fail(invalidObject, "the source has no chart at "+dir)
	}
	f.main.Chart.Chart = "./" + helmchart.Dir
}

// replaceDefaults merges files of the source into the copied chart's values.yaml, as Flux does.
func (f chartFinder) replaceDefaults(files migration.Files, names []string, mayBeMissing bool) {
	var merged map[string]any
	for _, name := range names {
		content, exists := files[manifests.Clean(name)]
		values, err := parseValues(string(content))
		if err != nil || (!exists && !mayBeMissing) {
			f.fail(invalidObject, "the values file "+name+" is missing or not valid")
		}
		merged = mergeValues(merged, values)
	}
	if len(names) > 0 {
		f.main.Files[path.Join(helmchart.Dir, chartfolder.ValuesFile)] = format(merged)
	}
}
