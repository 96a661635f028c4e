package kube

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func entry(manager, operation, fields string) managedEntry {
	return managedEntry{Manager: manager, Operation: operation, APIVersion: "v1", FieldsV1: []byte(fields)}
}

func TestTakingFieldsLeavesKeptFieldsAndOtherManagersAlone(t *testing.T) {
	controller := entry("controller", "Update", `{"f:c":{}}`)
	take := takeFields([]string{"helm"}, isOneOf([]FieldPath{{"f:kept"}}))
	edited, isChanged := take([]managedEntry{
		entry(Manager, "Apply", `{"f:a":{}}`),
		entry("helm", "Update", `{"f:b":{},"f:kept":{}}`),
		controller,
	})
	require.True(t, isChanged)
	require.ElementsMatch(t, []managedEntry{
		entry(Manager, "Apply", `{"f:a":{},"f:b":{}}`),
		entry("helm", "Update", `{"f:kept":{}}`),
		controller,
	}, edited)

	_, isChanged = take(edited)
	require.False(t, isChanged)
}

func TestReturnedFieldsGoToTheirFormerManager(t *testing.T) {
	former := []managedEntry{entry("injector", "Update", `{"f:data":{"f:ca":{},"f:other":{}}}`)}
	giveBack := returnFields(former, []FieldPath{{"f:data", "f:ca"}})
	edited, _ := giveBack([]managedEntry{entry(Manager, "Apply", `{"f:a":{},"f:data":{"f:ca":{}}}`)})
	require.Equal(t, []managedEntry{
		entry(Manager, "Apply", `{"f:a":{}}`),
		entry("injector", "Update", `{"f:data":{"f:ca":{}}}`),
	}, edited)
}
