package render

import (
	"encoding/json"
	"fmt"
	"path"

	"github.com/tender-edge/tender/internal/base/problem"
)

// PrerenderedFile holds a Prerendered. It is hidden, so that no version of tender takes it for a manifest.
const PrerenderedFile = ".tender-rendered.json"

// Prerendered says what a chart was rendered with.
type Prerendered struct {
	ReleaseName string `json:"releaseName"`
	Namespace   string `json:"namespace"`
	// IsDefaultName says that nobody chose the release's name. The publisher took the one that is most likely.
	IsDefaultName bool `json:"defaultName,omitempty"`
}

// checkPrerendered refuses a rendered chart at a site whose settings would have given other objects.
// Such a site may have rendered the chart itself until now, and would prune what it runs.
func (s *siteRender) checkPrerendered() error {
	name := path.Join(s.Path, PrerenderedFile)
	if s.Files[name] == nil || s.Purpose == toPublish || s.Purpose == toList {
		return nil
	}
	s.resolver.markUsed(prerenderedUse)
	var p Prerendered
	if json.Unmarshal(s.Files[name], &p) != nil {
		return invalid(name+": the file is damaged", "publish the chart again with `tender push --render`")
	}
	refuse := func(difference, hint string) error {
		return problem.New(problem.RenderFailed, "the chart was published with --render, "+difference).WithHint(hint)
	}
	switch isNameSet := s.Helm.ReleaseName != ""; {
	case s.Helm.Values != nil || s.Helm.ValuesFiles != nil:
		return refuse("so it cannot use the bundle's helm.values or helm.valuesFiles",
			"give those values to `tender push --render --values`, and remove them from the bundle's settings")
	case (isNameSet || p.IsDefaultName) && s.Helm.Name() != p.ReleaseName:
		return refuse(fmt.Sprintf("as the release %.60q, but here the release is %q", p.ReleaseName, s.Helm.Name()),
			"push again with --release-name, or set the bundle's helm.releaseName to the published name")
	case s.Namespace != "default" && s.Namespace != p.Namespace:
		return refuse(fmt.Sprintf("for the namespace %.70q, but here the namespace is %q", p.Namespace, s.Namespace),
			"push again with the right --namespace, or change the bundle's namespace")
	default:
		return nil
	}
}
