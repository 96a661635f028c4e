package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// User is whom the server takes the client for.
type User struct {
	Username string
	Groups   []string
}

// WhoAmI asks the server. It changes nothing.
func (c *Client) WhoAmI(ctx context.Context) (User, error) {
	const review = `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`
	var answer struct{ Status struct{ UserInfo User } }
	body, _, err := c.do(ctx, c.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", []byte(review)))
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer.Status.UserInfo, err
}

// May asks the server whether the user may do that to ref's kind, in ref's namespace.
func (c *Client) May(ctx context.Context, verb string, ref Ref) (bool, error) {
	attributes := map[string]string{
		"verb": verb, "group": ref.Group, "resource": ref.Resource, "namespace": ref.Namespace,
	}
	review, err := json.Marshal(map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": map[string]any{"resourceAttributes": attributes},
	})
	if err != nil {
		return false, err
	}
	var answer struct{ Status struct{ Allowed bool } }
	body, _, err := c.do(ctx, c.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review))
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer.Status.Allowed, err
}

// Account returns the user's ServiceAccount, if it is one.
func (u User) Account() (ID, bool) {
	rest, ok := strings.CutPrefix(u.Username, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(rest, ":")
	return ID{Kind: "ServiceAccount", Namespace: namespace, Name: name}, ok
}

// RoleBindings returns the address of the RoleBindings of all namespaces.
func RoleBindings() Ref {
	return Ref{ID{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}, "v1", "rolebindings"}
}

// ClusterRoleBindings returns the address of the ClusterRoleBindings.
func ClusterRoleBindings() Ref {
	return Ref{ID{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}, "v1", "clusterrolebindings"}
}

// ListGrants calls each for the bindings of a kind that give the user a role.
func (c *Client) ListGrants(ctx context.Context, kind Ref, user User, each func(binding, role ID)) error {
	request := func() *rest.Request { return c.collection(kind, "") }
	_, err := c.pages(ctx, request, func(item []byte) error { return user.readGrant(kind, item, each) })
	return err
}

// ReadGrant is ListGrants for one binding.
func (c *Client) ReadGrant(ctx context.Context, binding Ref, user User, each func(binding, role ID)) error {
	body, err := c.Read(ctx, binding)
	if body == nil {
		return err
	}
	return user.readGrant(binding, body, each)
}

type subject struct{ Kind, Namespace, Name string }

func (u User) readGrant(kind Ref, data []byte, each func(binding, role ID)) error {
	var found struct {
		Metadata struct{ Namespace, Name string }
		RoleRef  struct{ Kind, Name string }
		Subjects []subject
	}
	if err := json.Unmarshal(data, &found); err != nil {
		return err
	}
	binding := ID{Group: kind.Group, Kind: kind.Kind, Namespace: found.Metadata.Namespace, Name: found.Metadata.Name}
	role := ID{Group: kind.Group, Kind: found.RoleRef.Kind, Name: found.RoleRef.Name}
	if role.Kind == "Role" {
		role.Namespace = binding.Namespace
	}
	if slices.ContainsFunc(found.Subjects, func(s subject) bool { return u.is(s, binding.Namespace) }) {
		each(binding, role)
	}
	return nil
}

// is reports whether a subject of a binding in the namespace names the user.
func (u User) is(s subject, namespace string) bool {
	switch s.Kind {
	case "User":
		return s.Name == u.Username
	case "Group":
		// Every user is in the system: groups, so a binding to one of them is not this user's own.
		return !strings.HasPrefix(s.Name, "system:") && slices.Contains(u.Groups, s.Name)
	default:
		if s.Namespace == "" {
			s.Namespace = namespace
		}
		account, isAccount := u.Account()
		return isAccount && account == ID{Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
	}
}
