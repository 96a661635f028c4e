package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Phase is a part of a sync. The values are stored in inventories.
type Phase int

// The phases. Ordinary objects are in Sync.
const (
	PreSync  Phase = -1
	Sync     Phase = 0
	PostSync Phase = 1
	SyncFail Phase = 2
)

func (p Phase) String() string { return [...]string{"PreSync", "Sync", "PostSync", "SyncFail"}[p+1] }

// Bit returns the phase's place in a set of phases.
func (p Phase) Bit() int { return 1 << (p + 1) }

// Hook says when a hook is deleted. An earlier one of its name always is,
// since it could not run otherwise.
type Hook struct {
	DeleteOnSuccess, DeleteOnFailure bool
	// Dormant is a hook with no phase on this occasion.
	Dormant bool
}

// maxJobName is what fits in the label that a Job puts on its pods.
const maxJobName = 63

var (
	argoPhases = map[string][]Phase{
		"PreSync": {PreSync}, "Sync": {Sync}, "PostSync": {PostSync}, "SyncFail": {SyncFail}, "Skip": nil, "PreDelete": nil, "PostDelete": nil,
	}
	helmOnInstall = map[string]Phase{"pre-install": PreSync, "post-install": PostSync}
	helmOnUpgrade = map[string]Phase{"pre-upgrade": PreSync, "post-upgrade": PostSync}
	helmNever     = []string{"pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success", "test-failure"}
)

// IsHook reports whether a live object was made as a hook, by any tool.
func IsHook(live *kube.Live) bool {
	m := marksOf(live)
	return len(m.list(argo+"hook"))+len(m.helmHooks()) > 0
}

func (m marks) helmHooks() []string {
	return slices.DeleteFunc(m.list(helm+"hook"), func(hook string) bool { return hook == "crd-install" })
}

// readHook returns the phases in which a hook runs on this occasion.
func (o *Options) readHook(m marks, install bool) (phases []Phase, err error) {
	switch {
	case len(m.list(argo+"hook")) > 0:
		phases, err = argoHook(m.list(argo + "hook"))
	case len(m.helmHooks()) > 0:
		phases, err = helmHook(m.helmHooks(), install)
	default:
		return nil, nil
	}
	o.Hook = &Hook{}
	for _, policy := range slices.Concat(m.list(argo+"hook-delete-policy"), m.list(helm+"hook-delete-policy")) {
		switch policy {
		case "HookSucceeded", "hook-succeeded":
			o.Hook.DeleteOnSuccess = true
		case "HookFailed", "hook-failed":
			o.Hook.DeleteOnFailure = true
		case "BeforeHookCreation", "before-hook-creation":
		default:
			return nil, invalid(fmt.Sprintf("its hook-delete-policy has %q", policy), "write BeforeHookCreation, HookSucceeded or HookFailed; for Helm, in kebab case")
		}
	}
	slices.Sort(phases)
	return slices.Compact(phases), err
}

func argoHook(names []string) (all []Phase, err error) {
	for _, name := range names {
		phases, known := argoPhases[name]
		if !known {
			return nil, invalid(fmt.Sprintf("%shook has %q", argo, name), "write PreSync, Sync, PostSync, SyncFail or Skip")
		}
		all = append(all, phases...)
	}
	return all, nil
}

func helmHook(names []string, install bool) (all []Phase, err error) {
	for _, name := range names {
		onInstall, installs := helmOnInstall[name]
		onUpgrade, upgrades := helmOnUpgrade[name]
		switch {
		case installs && install:
			all = append(all, onInstall)
		case upgrades && !install:
			all = append(all, onUpgrade)
		case !installs && !upgrades && !slices.Contains(helmNever, name):
			return nil, invalid(fmt.Sprintf("%shook has %q", helm, name), "write one of Helm's hooks, such as pre-upgrade or post-install")
		}
	}
	return all, nil
}

// perPhase returns a copy of the hook for each phase. One with generateName gets
// a name that is the same each time this run is resumed.
func (o *Object) perPhase(u *unstructured.Unstructured, phases []Phase, run string) []*Object {
	if o.Hook.Dormant = len(phases) == 0; o.Hook.Dormant {
		return []*Object{o}
	}
	var all []*Object
	for _, phase := range phases {
		hook := *o
		if hook.Phase = phase; hook.Name == "" {
			suffix := fmt.Sprintf("%.4x-%s", sha256.Sum256([]byte(run+o.Content)), strings.ToLower(phase.String()))
			prefix := u.GetGenerateName()
			hook.Name = prefix[:min(len(prefix), maxJobName-len(suffix))] + suffix
			u.SetName(hook.Name)
			hook.Body = escapeForYAML(encode(u))
		}
		all = append(all, &hook)
	}
	return all
}
