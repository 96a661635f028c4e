package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// release is a HelmRelease on its way to a chart folder.
type release struct {
	*app
	cluster *cluster
	flux    installation
	object  *object
	spec    releaseSpec
}

func convertRelease(c *cluster, own installation, o *object) *app {
	r := release{app: &app{ref: o.ref, owner: o.owner}, cluster: c, flux: own, object: o}
	r.spec, _ = read[releaseSpec](r.app, o)
	r.readCommon(o, r.spec.commonSpec)
	if r.isFailed {
		return r.app
	}
	r.main = r.newBundle(r.spec.commonSpec)
	r.main.Files = migration.Files{}
	r.main.Chart = &chartfolder.Spec{ReleaseName: releaseName(r.name, r.spec)}
	values := encode(r.spec.Values) + encode(r.spec.ValuesFrom)
	r.main.values = ownName().ReplaceAllString(values, r.main.Chart.ReleaseName)
	r.setSettings(r.main)
	chartFinder{app: r.app, cluster: c, flux: own, running: runningVersion(o)}.find(r.spec)
	r.setContent(r.main)
	r.checkRecipients(r.main)
	if r.makesApps() {
		r.doubt(migration.ChartMakesFluxObjects, "")
	}
	r.validate(r.main)
	return r.app
}

var appVersion = lazy.Regexp(`(helm|kustomize)\.toolkit\.fluxcd\.io/v\d`)

// makesApps reports whether the chart is known to render Kustomizations or HelmReleases.
func (r release) makesApps() bool {
	isMade := func(o *object) bool {
		labels := o.actual.GetLabels()
		return labels[helmPrefix+"name"] == r.name && labels[helmPrefix+"namespace"] == r.namespace
	}
	apps := slices.Concat(r.cluster.ofKind(kindKustomization), r.cluster.ofKind(kindRelease))
	return chartName(r.cluster, r.object) == syncChart || slices.ContainsFunc(apps, isMade) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(r.main.Files)), func(name string) bool {
			return render.IsManifestName(name) && appVersion().Match(r.main.Files[name])
		})
}

// ownName is how values name the release, for a chart that takes them as templates.
var ownName = lazy.Regexp(`\{\{-? *\$?\.Release\.Name *-?\}\}`)

// releaseName shortens a long name as Flux does.
func releaseName(name string, spec releaseSpec) string {
	if spec.TargetNamespace != "" {
		name = spec.TargetNamespace + "-" + name
	}
	name = cmp.Or(spec.ReleaseName, name)
	if len(name) <= 53 || hasUnknown(name) {
		return name
	}
	return fmt.Sprintf("%s-%.6x", name[:40], sha256.Sum256([]byte(name)))
}

// runningVersion returns the chart version that the release's templates have seen, or "" without a dump.
func runningVersion(o *object) string {
	history, _ := o.status["history"].([]any)
	for _, item := range history {
		if snapshot, _ := item.(map[string]any); textAt(snapshot, "status") == "deployed" {
			return textAt(snapshot, "chartVersion")
		}
	}
	return o.statusText("lastAppliedRevision")
}

func (r release) setSettings(b *bundle) {
	install, upgrade := r.spec.Install, r.spec.Upgrade
	b.Namespace = cmp.Or(r.spec.TargetNamespace, r.namespace)
	b.needs = []ref{{kind: kindNamespace, name: b.Namespace}}
	b.CreateNamespace = install.CreateNamespace
	b.Timeout = cmp.Or(upgrade.Timeout, install.Timeout, b.Timeout)
	b.HealthChecks = r.healthChecks(r.spec.HealthCheckExprs)
	b.IgnoreFields = r.ignoreFields(r.spec.DriftDetection.Ignore)
	b.Drift = map[string]string{"warn": "report", "disabled": "ignore"}[r.spec.DriftDetection.Mode]
	b.Chart.SkipCRDs = (install.SkipCRDs || install.CRDs == "Skip") && !strings.HasPrefix(upgrade.CRDs, "Create")
	if storage := cmp.Or(r.spec.StorageNamespace, r.namespace); storage != b.Namespace {
		b.Chart.StorageNamespace = storage
	}
	if install.DisableWait || upgrade.DisableWait {
		r.note(healthExpression, "disableWait")
	}
	if install.DisableHooks != upgrade.DisableHooks {
		r.doubt(unknownField, "disableHooks for only one of install and upgrade")
	}
	if install.DisableSchemaValidation || upgrade.DisableSchemaValidation {
		r.doubt(unknownField, "disableSchemaValidation")
	}
	if upgrade.PreserveValues {
		r.doubt(unknownField, "spec.upgrade.preserveValues")
	}
}

// validate fails a release whose chart folder tender would refuse.
func (r release) validate(b *bundle) {
	text := b.Chart.Format()
	if name := unknownText().FindString(string(text) + b.Namespace + b.ServiceAccount + r.String()); name != "" {
		r.fail(invalidObject, "a name or the chart has the variable "+name+", whose value is not known")
	} else if _, err := chartfolder.ParseSpec(chartfolder.SpecFile, text); err != nil {
		r.fail(invalidObject, err.Error())
	}
}
