package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// ownedBy is the metadata of a live object in which one manager owns the given fieldsV1.
func ownedBy(manager, fields string) string {
	return "metadata: {managedFields: [{manager: " + manager + ", fieldsV1: {" + fields + "}}]}, "
}

func TestAPayloadIsFittedToTheLiveObject(t *testing.T) {
	const (
		dataCA     = "'f:data': {'f:ca': {}}"
		size       = "'f:spec': {'f:resources': {'f:requests': {'f:storage': {}}}}"
		wants1Gi   = "spec: {volumeMode: Block, resources: {requests: {storage: 1Gi}}}"
		has2Gi     = "spec: {resources: {requests: {storage: 2Gi}}}"
		pullPolicy = "spec: {containers: [{name: a, image: 'a:latest', imagePullPolicy: Always}]}"
	)
	for name, test := range map[string]struct {
		kind, manifest, live string
		// want is empty if the payload must stay as it is.
		want string
	}{
		"a controller has filled a blank": {
			"ConfigMap", "data: {ca: '', a: b}", ownedBy("injector", dataCA) + "data: {ca: x}", "data: {a: b}",
		},
		"a person has filled a blank": {
			"ConfigMap", "data: {ca: ''}", ownedBy("kubectl-edit", dataCA) + "data: {ca: x}", "",
		},
		"a person has filled a Secret": {
			"Secret", "type: a, data: {ca: ''}", ownedBy("kubectl-edit", dataCA) + "data: {ca: eA==}", "type: a",
		},
		"the release blanks its own value": {
			"ConfigMap", "data: {ca: ''}", ownedBy("tender", dataCA) + "data: {ca: x}", "",
		},
		"somebody has expanded a claim": {
			"PersistentVolumeClaim", wants1Gi, ownedBy("kubectl-edit", size) + has2Gi, "spec: {volumeMode: Block}",
		},
		"the release shrinks a claim": {"PersistentVolumeClaim", wants1Gi, ownedBy("tender", size) + has2Gi, ""},
		"a default pull policy is stale": {
			"Pod", "spec: {containers: [{name: a, image: 'a:1'}]}", pullPolicy,
			"spec: {containers: [{name: a, image: 'a:1', imagePullPolicy: IfNotPresent}]}",
		},
		"a default pull policy still holds": {"Pod", "spec: {containers: [{name: a, image: a}]}", pullPolicy, ""},
		"default policy types are stale": {
			"NetworkPolicy", "spec: {egress: [{}]}", "spec: {policyTypes: [Ingress]}",
			"spec: {egress: [{}], policyTypes: [Ingress, Egress]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := parseOne(t, object(test.kind+"/a").with(test.manifest))
			fitted := o.Fit(o.Payload(), FitOptions{Current: toJSON(t, test.live), IsNew: true})
			if test.want == "" {
				test.want = test.manifest
			}
			requireContent(t, test.want, fitted.Body)
		})
	}
}

func TestAFieldThatTheServerWouldSilentlyKeepIsReported(t *testing.T) {
	o := parseOne(t, object("Service/a").with("spec: {type: ClusterIP}"))
	fitted := o.Fit(o.Payload(), FitOptions{Current: toJSON(t, "spec: {clusterIP: None}"), IsNew: true})
	require.Equal(t, "spec.clusterIP", fitted.StuckField)
}

func TestIgnoredFieldsKeepTheirLiveValues(t *testing.T) {
	o := parseOne(t, object("Widget/a").with("spec: {size: 1, color: red, items: [{name: a, v: 1}, {name: b, v: 1}]}"))
	fitted := o.Fit(o.Payload(), FitOptions{
		Current: toJSON(t, "spec: {size: 5, color: blue, items: [{name: c, v: 5}, {name: a, v: 5}]}"),
		Ignored: IgnoredFields{
			{{Key: "spec"}, {Key: "size"}},
			{{Key: "spec"}, {Key: "items"}, {Key: fieldpath.Any}, {Key: "v"}},
		},
	})
	requireContent(t, "spec: {size: 5, color: red, items: [{name: a, v: 5}, {name: b, v: 1}]}", fitted.Body)
}

func TestABlankInAListKeepsItsLiveValueOnlyIfItWasBlankBefore(t *testing.T) {
	const blank, filled = "spec: {items: [{name: a, ca: ''}]}", "spec: {items: [{name: a, ca: x}]}"
	o := parseOne(t, object("Widget/a").with(blank))
	current := toJSON(t, filled)
	requireContent(t, filled, o.Fit(o.Payload(), FitOptions{Current: current, ListBlanks: o.ListBlanks}).Body)
	requireContent(t, blank, o.Fit(o.Payload(), FitOptions{Current: current}).Body)
}

func TestARecreatedObjectKeepsWhatOthersHadFilledIn(t *testing.T) {
	o := parseOne(t, object("ConfigMap/a").with("data: {ca: '', a: new}"))
	old := toJSON(t, ownedBy("injector", "'f:data': {'f:ca': {}}")+"data: {ca: x, a: old}")
	payload, carried := o.Carry(o.Payload(), old, "")
	requireContent(t, "data: {ca: x, a: new}", payload.Body)
	require.Equal(t, []kube.FieldPath{{"f:data", "f:ca"}}, carried)
}

func TestWhichManualEditsStay(t *testing.T) {
	edits := ManualEdits{Object: kube.ID{Kind: "Pod"}, Ignored: IgnoredFields{{{Key: "spec"}, {Key: "size"}}}}
	unwanted := kube.FieldPath{"f:metadata", "f:labels", "f:debug"}
	live := &kube.Live{ManualFields: []kube.FieldPath{
		{"f:metadata", "f:finalizers", `v:"example.com/a"`},
		{"f:metadata", "f:annotations", "f:tender/prune"},
		{"f:spec", "f:replicas"},
		{"f:spec", "f:size"},
		unwanted,
	}}
	require.Equal(t, []kube.FieldPath{unwanted}, edits.Unwanted(live))
	edits.Tolerated = edits.Tolerate(live)
	require.Empty(t, edits.Unwanted(live))
}

func TestSingleChangesChangeOneFieldEach(t *testing.T) {
	payload := kube.Payload{Body: toJSON(t, "spec: {a: 2, same: 1}")}
	want := map[string]string{"spec.a": "spec: {a: 2, b: 1, same: 1}", "spec.b": "spec: {a: 1, same: 1}"}
	for field, single := range SingleChanges(payload, toJSON(t, "spec: {a: 1, b: 1, same: 1}")) {
		requireContent(t, want[field], single.Body)
		delete(want, field)
	}
	require.Empty(t, want)
}
