package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
)

// content is what one source gives: a chart, or objects.
type content struct {
	chart *chart
	// objects are those of a chart only if it had to be rendered, and could be.
	objects []manifests.Object
}

// loader reads the sources of one Application.
type loader struct {
	app          application
	result       *result
	repositories *repositories
	sources      []source
}

// source is one source of an Application.
type source struct {
	sourceSpec
	// at is the path of its field, and fields is its content.
	at     string
	fields map[string]any
	// revision and runsPlugin come from a dump's status.
	revision   string
	runsPlugin bool
	// files are those of its repository, and dir is its folder there.
	files migration.Files
	dir   string
}

func (l *loader) load(ctx context.Context) ([]content, error) {
	if err := l.listSources(); err != nil {
		return nil, err
	}
	var all []content
	for _, s := range l.sources {
		if s.Ref != "" && s.Path == "" && s.Chart == "" {
			continue
		}
		c, err := l.loadSource(ctx, s)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (l *loader) listSources() error {
	all := l.app.spec.Sources
	types := l.app.status.SourceTypes
	if len(all) == 0 {
		all = []map[string]any{l.app.spec.Source}
		types = []string{l.app.status.SourceType}
	}
	for i, fields := range all {
		s := source{at: "spec.source", fields: fields, revision: l.app.status.revision(i)}
		s.runsPlugin = i < len(types) && types[i] == "Plugin"
		if len(l.app.spec.Sources) > 0 {
			s.at = fmt.Sprintf("spec.sources[%d]", i)
		}
		unknown, err := migration.Decode(fields, s.at, &s.sourceSpec)
		if err != nil {
			return err
		}
		if s.RepoURL == "" {
			return errors.New(s.at + ".repoURL is not set")
		}
		l.result.doubt(fieldNotConverted, unknown...)
		l.sources = append(l.sources, s)
	}
	return nil
}

func (l *loader) loadSource(ctx context.Context, s source) (content, error) {
	if err := s.refusePlugin(); err != nil {
		return content{}, err
	}
	_, isCheckedOut := l.repositories.in.Find(s.RepoURL)
	isOCIChart := strings.HasPrefix(s.RepoURL, "oci://") && s.Helm != nil && !isCheckedOut
	if s.Chart != "" || (isOCIChart && manifests.Clean(s.Path) == ".") {
		return l.loadRemoteChart(s)
	}
	var err error
	if s.files, err = l.repositories.find(s.sourceSpec, s.revision, l.result); err != nil {
		return content{}, err
	}
	s.dir = manifests.Clean(s.Path)
	if hasToken(s.dir) {
		return content{}, &needsValue{token: token().FindString(s.dir), choices: choicesIn(s.files, s.dir)}
	}
	if !migration.HasFolder(s.files, s.dir) {
		return content{}, fmt.Errorf("the checkout of %s has no folder %s", migration.WithoutLogin(s.RepoURL), s.dir)
	}
	s.dropEmptyOptions()
	if err := cmp.Or(l.readOverrides(&s), s.refusePlugin()); err != nil {
		return content{}, err
	}
	return l.loadFolder(ctx, s)
}

// dropEmptyOptions does what Argo CD does, so that `directory: {recurse: false}` does not choose the tool.
func (s *source) dropEmptyOptions() {
	set := withoutUnset(s.fields)
	s.fields = maps.Clone(s.fields)
	if set["helm"] == nil {
		s.Helm = nil
		delete(s.fields, "helm")
	}
	if set["kustomize"] == nil {
		s.Kustomize = nil
		delete(s.fields, "kustomize")
	}
	if set["directory"] == nil {
		s.Directory = nil
		delete(s.fields, "directory")
	}
}

func (s source) refusePlugin() error {
	if s.Plugin == nil && !s.runsPlugin {
		return nil
	}
	name, _ := s.Plugin["name"].(string)
	return &failure{needsTool, strings.TrimSpace("the plugin " + name)}
}

// loadFolder chooses the tool as Argo CD does: by the options that the source has, or else by its files.
func (l *loader) loadFolder(ctx context.Context, s source) (c content, err error) {
	isSet := []bool{s.Helm != nil, s.Kustomize != nil, s.Directory != nil}
	isKustomization := manifests.HasKustomization(s.files, s.dir)
	switch first := slices.Index(isSet, true); {
	case first >= 0 && slices.Contains(isSet[first+1:], true):
		err = errors.New(s.at + " has more than one of helm, kustomize and directory")
	case s.Kustomize != nil, first < 0 && isKustomization:
		c.objects, err = l.loadKustomization(s)
	case s.Helm != nil, first < 0 && helmchart.IsIn(s.files, s.dir):
		return l.loadLocalChart(ctx, s)
	default:
		c.objects, err = loadDirectory(s)
	}
	return c, err
}

// readOverrides applies the files in the source's folder that override its options.
func (l *loader) readOverrides(s *source) error {
	for name := range s.files {
		if strings.HasPrefix(name, path.Join(s.dir, ".argocd-source-")) && hasToken(l.instanceName()) {
			return requireValues(l.instanceName())
		}
	}
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + l.instanceName() + ".yaml"} {
		name = path.Join(s.dir, name)
		var patch map[string]any
		if yaml.Unmarshal(s.files[name], &patch) != nil {
			return errors.New(name + " is not a YAML mapping")
		}
		if patch == nil {
			continue
		}
		s.fields = mergePatch(s.fields, patch)
		var merged sourceSpec
		unknown, err := migration.Decode(s.fields, s.at, &merged)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		l.result.doubt(fieldNotConverted, unknown...)
		s.Helm, s.Kustomize, s.Directory, s.Plugin = merged.Helm, merged.Kustomize, merged.Directory, merged.Plugin
	}
	return nil
}

// instanceName has the namespace in front for an Application that is not in Argo CD's own namespace.
func (l *loader) instanceName() string {
	o := l.app.object
	if own := l.app.status.ControllerNamespace; own != "" && o.GetNamespace() != "" && own != o.GetNamespace() {
		return o.GetNamespace() + "_" + o.GetName()
	}
	return o.GetName()
}

// expand fills in Argo CD's build environment. As there, any other variable becomes empty.
func (l *loader) expand(s source, text string) string {
	return os.Expand(text, func(name string) string {
		if length, isRevision := revisionLengths[name]; isRevision {
			l.result.doubt(mayDiffer, "$"+name+" no longer follows the revision; set the value in the bundle")
			revision := cmp.Or(s.revision, s.TargetRevision)
			return revision[:min(len(revision), length)]
		}
		project, _ := l.app.object.Object["spec"].(map[string]any)["project"].(string)
		return map[string]string{
			"$":                                 "$",
			"ARGOCD_APP_NAME":                   l.instanceName(),
			"ARGOCD_APP_NAMESPACE":              l.app.spec.Destination.Namespace,
			"ARGOCD_APP_PROJECT_NAME":           project,
			"ARGOCD_APP_SOURCE_REPO_URL":        migration.WithoutLogin(s.RepoURL),
			"ARGOCD_APP_SOURCE_PATH":            s.Path,
			"ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
		}[name]
	})
}

var revisionLengths = map[string]int{
	"ARGOCD_APP_REVISION":         100,
	"ARGOCD_APP_REVISION_SHORT":   7,
	"ARGOCD_APP_REVISION_SHORT_8": 8,
}
