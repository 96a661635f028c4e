package helm

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// withGroups adds the CRDs' groups and versions to the JSON of an APIGroupList.
func withGroups(body []byte, crds []crd) []byte {
	var list metav1.APIGroupList
	if json.Unmarshal(body, &list) != nil {
		return body
	}
	for _, c := range crds {
		for _, version := range c.servedVersions() {
			addGroupVersion(&list, c.Group, version)
		}
	}
	body, _ = json.Marshal(list) // it was decoded from JSON
	return body
}

func addGroupVersion(list *metav1.APIGroupList, group, version string) {
	served := metav1.GroupVersionForDiscovery{GroupVersion: group + "/" + version, Version: version}
	i := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == group })
	if i < 0 {
		i = len(list.Groups)
		list.Groups = append(list.Groups, metav1.APIGroup{Name: group, PreferredVersion: served})
	}
	if !slices.Contains(list.Groups[i].Versions, served) {
		list.Groups[i].Versions = append(list.Groups[i].Versions, served)
	}
}

// withResources adds the CRDs' kinds to the JSON of an APIResourceList. It returns nil if there is nothing to add.
func withResources(body []byte, group, version string, crds []crd) []byte {
	var list metav1.APIResourceList
	_ = json.Unmarshal(body, &list) // the body of a 404 is not a list
	countBefore := len(list.APIResources)
	for _, c := range crds {
		isListed := slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool {
			return r.Name == c.Names.Plural
		})
		if !isListed && c.Group == group && slices.Contains(c.servedVersions(), version) {
			list.APIResources = append(list.APIResources, c.resource())
		}
	}
	if len(list.APIResources) == countBefore {
		return nil
	}
	list.Kind = "APIResourceList"
	list.APIVersion = "v1"
	list.GroupVersion = group + "/" + version
	body, _ = json.Marshal(list) // it was decoded from JSON
	return body
}

func (c crd) servedVersions() (names []string) {
	for _, version := range c.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}

func (c crd) resource() metav1.APIResource {
	return metav1.APIResource{
		Name:         c.Names.Plural,
		SingularName: strings.ToLower(c.Names.Kind),
		Kind:         c.Names.Kind,
		Namespaced:   c.Scope != "Cluster",
		Verbs:        []string{"get", "list"},
	}
}
