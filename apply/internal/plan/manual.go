package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// ManualEdits decides which of the fields that a person added to one object must go.
type ManualEdits struct {
	Object  kube.ID
	Ignored IgnoredFields
	// Tolerated has the hashes of fields that may stay, as Tolerate returns them.
	Tolerated string
}

// Keeps reports whether a field may stay: because the user has chosen so, or because removing it would do harm.
func (m ManualEdits) Keeps(path kube.FieldPath) bool {
	isTolerated := m.Tolerated != "" && strings.Contains(m.Tolerated, hashPath(path))
	return isTolerated || m.isHarmfulToRemove(path) || m.isIgnored(path)
}

func (m ManualEdits) isHarmfulToRemove(path kube.FieldPath) bool {
	last := strings.TrimPrefix(path[len(path)-1], "f:")
	switch {
	case last == "kubectl.kubernetes.io/restartedAt":
		return true // The pods would restart again.
	case len(path) > 1 && path[0] == "f:metadata":
		return path[1] == "f:finalizers" || path[1] == "f:ownerReferences" || IsMark(last)
	case slices.Equal(path, kube.FieldPath{"f:spec", "f:replicas"}):
		return true // The count would fall back to 1.
	default:
		return IsPrecious(m.Object) // A field such as a claim's volume decides what happens to data.
	}
}

func (m ManualEdits) isIgnored(path kube.FieldPath) bool {
	return slices.ContainsFunc(m.Ignored, func(steps fieldpath.Path) bool {
		for i := range min(len(steps), len(path)) {
			if !stepMatches(steps[i], path[i]) {
				return false
			}
		}
		return true
	})
}

// stepMatches compares one step of a user's path with one of a managedFields path.
// An index matches any item, because managedFields has no order.
func stepMatches(step fieldpath.Step, token string) bool {
	key, isItem := strings.CutPrefix(token, "k:")
	if step.Field != "" {
		var item map[string]any
		if !isItem || json.Unmarshal([]byte(key), &item) != nil {
			return false
		}
		return item[step.Field] == nil || fmt.Sprint(item[step.Field]) == step.Key
	}
	_, notIndex := strconv.Atoi(step.Key)
	return step.Key == fieldpath.Any || token == "f:"+step.Key || (isItem && notIndex == nil)
}

// Unwanted returns the fields of live that were added by hand, and should go.
func (m ManualEdits) Unwanted(live *kube.Live) []kube.FieldPath {
	return slices.DeleteFunc(slices.Clone(live.ManualFields), m.Keeps)
}

// Tolerate returns a value for Tolerated under which all of the live object's manual fields stay.
func (m ManualEdits) Tolerate(live *kube.Live) (hashes string) {
	m.Tolerated = ""
	for _, path := range m.Unwanted(live) {
		hashes += hashPath(path)
	}
	return hashes
}

// TolerateFilled returns Tolerated plus the manifest's blanks that a person has filled in, and may keep filled.
func (m ManualEdits) TolerateFilled(o *Object, live *kube.Live) string {
	unwanted := m.Unwanted(live)
	if len(unwanted) == 0 {
		return m.Tolerated
	}
	isFilled := o.KeepsFilled()
	for _, path := range unwanted {
		if isFilled(path) {
			m.Tolerated += hashPath(path)
		}
	}
	return m.Tolerated
}

func hashPath(path kube.FieldPath) string {
	return fmt.Sprintf("%.6x,", sha256.Sum256([]byte(strings.Join(path, "\x00"))))
}

// Strip returns an object's JSON without the unwanted fields of live.
func (m ManualEdits) Strip(data []byte, live *kube.Live) []byte {
	if live == nil {
		return data
	}
	return Without(data, m.Unwanted(live))
}
