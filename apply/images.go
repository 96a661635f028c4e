package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/prefetch"
	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
)

// Images are those of one set of manifests, with what it takes to pull them.
type Images struct {
	// Warnings name the objects that need their registry whatever the node has.
	Warnings []*Problem

	uses prefetch.Uses
	// users has the first object that names each.
	users map[string]ID
	// aids are the manifests' Namespaces, accounts and pull secrets.
	aids      map[kube.ID]*plan.Object
	namespace string
	secrets   []string
}

// FindImages returns those of req's workloads and hooks, and of the fields that paths or an
// object's annotation tender/images name. It makes no request, and its error is an *Error.
func FindImages(req Request, paths []FieldRule) (*Images, error) {
	req = req.withDefaults()
	found := &Images{
		users: map[string]ID{}, aids: map[kube.ID]*plan.Object{}, namespace: req.Namespace, secrets: req.Secrets,
	}
	rules := make([]images.Rule, len(paths))
	for i, rule := range paths {
		rules[i] = images.Rule(rule)
	}
	for _, manifest := range req.Manifests {
		o, p := active(req, manifest)
		if p != nil {
			return nil, failure(Invalid, []*Problem{p})
		} else if o == nil {
			continue
		}
		o.Namespace = cmp.Or(o.Namespace, req.Namespace)
		if o.Kind == "Namespace" {
			o.Ref = kube.NamespaceRef(o.Name)
		}
		if o.Group == "" && (o.Kind == "Namespace" || o.Kind == "ServiceAccount" || (o.Kind == "Secret" && bytes.Contains(o.Body, []byte("kubernetes.io/docker")))) {
			found.aids[o.ID] = o
		}
		_, uses, err := images.Find(manifest.JSON, req.Namespace, rules)
		if err != nil {
			return nil, failure(Invalid, []*Problem{problem.From(err, problem.InvalidManifest).About(o.ID)})
		}
		found.add(ID(o.ID), uses)
	}
	return found, nil
}

// active returns a manifest's object, or nil if no install, update or rollback would make it.
func active(req Request, manifest Manifest) (*plan.Object, *Problem) {
	for _, event := range plan.Events {
		occasion := plan.ParseOptions{Owner: plan.Owner(req.Owner), Event: event, Secrets: req.Secrets}
		objects, p := plan.Parse(plan.Manifest(manifest), occasion)
		if p != nil || len(objects) == 0 || objects[0].Ignored {
			return nil, p
		} else if o := objects[0]; o.Hook == nil || !o.Hook.Dormant {
			return o, nil
		}
	}
	return nil, nil
}

func (found *Images) add(user ID, uses []images.Use) {
	for _, use := range uses {
		found.uses.Add(user.Namespace, use)
		found.users[use.Image] = cmp.Or(found.users[use.Image], user)
	}
	if i := slices.IndexFunc(uses, images.Use.AlwaysPulls); i >= 0 {
		message := fmt.Sprintf("%s is pulled at each start, so its pods cannot start without the registry", mask.Text(uses[i].Image, found.secrets))
		found.Warnings = append(found.Warnings, problem.New(problem.AlwaysPulled, message).About(user).
			WithHint("set imagePullPolicy: IfNotPresent; with no tag, or latest, the default is Always"))
	}
}

// PrefetchRequest says which images to have on the nodes.
type PrefetchRequest struct {
	// Next, which may be nil, are those of manifests that are yet to be synced. Their Namespace is made if it is missing.
	Next *Images
	// Kept are those of manifests that run, or may be gone back to.
	Kept []*Images
	// MayPull lets the nodes download. Without it they only keep what they have.
	MayPull bool
	// DaemonSets is what Save got last. Those that are no longer needed
	// are deleted, unless IsPartial says that Kept lacks some.
	DaemonSets []string
	IsPartial  bool
	// Save is called before a keeper is made, and after one is deleted.
	Save func(keepers []string) error
}

// ImageStatus is the images that some node does not have.
type ImageStatus struct {
	Next, Kept []MissingImage
}

// MissingImage is an image that is not on all of its nodes.
type MissingImage struct {
	Image string
	// Object is one that names it.
	Object ID
	Cause  ImageCause
	Reason string
}

// ImageCause is why an image is lacking. A later release may add causes.
type ImageCause int

// The causes, from the lightest to the gravest.
const (
	// ImagePulling needs only time.
	ImagePulling = ImageCause(prefetch.Pulling)
	// ImageDeferred waits for MayPull.
	ImageDeferred = ImageCause(prefetch.Deferred)
	// ImageFailing has not come, and is tried again.
	ImageFailing = ImageCause(prefetch.Failing)
	// ImageBlocked cannot be asked for until somebody acts, as for want of rights.
	ImageBlocked = ImageCause(prefetch.Blocked)
	// ImageNotFound is not in its registry.
	ImageNotFound = ImageCause(prefetch.Missing)
)
