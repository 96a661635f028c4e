package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// User is the identity that the server has authenticated.
type User struct {
	Username string
	Groups   []string
}

// WhoAmI asks the server for the client's identity. It changes nothing.
func (c *Client) WhoAmI(ctx context.Context) (User, error) {
	const review = `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`
	body, _, err := c.do(ctx, c.postRequest("/apis/authentication.k8s.io/v1/selfsubjectreviews", []byte(review)))
	if err != nil {
		return User{}, err
	}
	var answer struct{ Status struct{ UserInfo User } }
	err = json.Unmarshal(body, &answer)
	return answer.Status.UserInfo, err
}

// May asks the server whether the client may use a verb on ref's kind, in ref's namespace.
func (c *Client) May(ctx context.Context, verb string, ref Ref) (bool, error) {
	attributes := jsonObject{"verb": verb, "group": ref.Group, "resource": ref.Resource, "namespace": ref.Namespace}
	review, err := json.Marshal(jsonObject{
		"apiVersion": "authorization.k8s.io/v1",
		"kind":       "SelfSubjectAccessReview",
		"spec":       jsonObject{"resourceAttributes": attributes},
	})
	if err != nil {
		return false, err
	}
	body, _, err := c.do(ctx, c.postRequest("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review))
	if err != nil {
		return false, err
	}
	var answer struct{ Status struct{ Allowed bool } }
	err = json.Unmarshal(body, &answer)
	return answer.Status.Allowed, err
}

// Account returns the user's ServiceAccount, if it is one.
func (u User) Account() (ID, bool) {
	rest, ok := strings.CutPrefix(u.Username, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(rest, ":")
	return ID{Kind: "ServiceAccount", Namespace: namespace, Name: name}, ok
}

// ListGrants calls each for the bindings of a kind that give the user a role.
func (c *Client) ListGrants(ctx context.Context, kind Ref, user User, each func(binding, role ID)) error {
	return listJSON(ctx, c, kind, "", func(item []byte) error { return user.readGrant(kind, item, each) })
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
	if slices.ContainsFunc(found.Subjects, func(s subject) bool { return u.matches(s, binding.Namespace) }) {
		each(binding, role)
	}
	return nil
}

// matches reports whether a subject names the user. namespace is that of the subject's binding.
func (u User) matches(s subject, namespace string) bool {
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
