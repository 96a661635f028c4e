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
	// Tolerated is what Tolerate returned, for fields that stay.
	Tolerated string
}

// Keeps reports whether a field may stay. Beside the user's own choice, those
// are what guards an object, and what cannot go without harm.
func (h ManualEdits) Keeps(path kube.FieldPath) bool {
	last := strings.TrimPrefix(path[len(path)-1], "f:")
	inMetadata := len(path) > 1 && path[0] == "f:metadata"
	switch {
	case inMetadata && (path[1] == "f:finalizers" || path[1] == "f:ownerReferences" || IsMark(last)),
		!inMetadata && IsPrecious(h.Object),                        // as a claim's volume, which decides over data
		last == "kubectl.kubernetes.io/restartedAt",                // to remove it would restart the pods again
		slices.Equal(path, kube.FieldPath{"f:spec", "f:replicas"}), // it would fall to 1
		h.Tolerated != "" && strings.Contains(h.Tolerated, hashPath(path)):
		return true
	}
	return slices.ContainsFunc(h.Ignored, func(steps fieldpath.Path) bool {
		for i := range min(len(steps), len(path)) {
			if !matches(steps[i], path[i]) {
				return false
			}
		}
		return true
	})
}

// matches takes an index for any item, since managedFields has no order.
func matches(step fieldpath.Step, token string) bool {
	key, isItem := strings.CutPrefix(token, "k:")
	if step.Field != "" {
		var item map[string]any
		return isItem && json.Unmarshal([]byte(key), &item) == nil && (item[step.Field] == nil || fmt.Sprint(item[step.Field]) == step.Key)
	}
	_, notIndex := strconv.Atoi(step.Key)
	return step.Key == fieldpath.Any || token == "f:"+step.Key || (isItem && notIndex == nil)
}

// Unwanted returns the fields of live that were added by hand, and should go.
func (h ManualEdits) Unwanted(live *kube.Live) []kube.FieldPath {
	return slices.DeleteFunc(slices.Clone(live.ManualFields), h.Keeps)
}

// Tolerate returns the text that spares all the fields that live has by hand now.
func (h ManualEdits) Tolerate(live *kube.Live) (hashes string) {
	h.Tolerated = ""
	for _, path := range h.Unwanted(live) {
		hashes += hashPath(path)
	}
	return hashes
}

// TolerateFilled returns Tolerated with the blanks of the manifest that a person has filled in, and that stay so.
func (h ManualEdits) TolerateFilled(o *Object, live *kube.Live) string {
	unwanted := h.Unwanted(live)
	if len(unwanted) == 0 {
		return h.Tolerated
	}
	isFilled := o.KeepsFilled()
	for _, path := range unwanted {
		if isFilled(path) {
			h.Tolerated += hashPath(path)
		}
	}
	return h.Tolerated
}

func hashPath(path kube.FieldPath) string {
	return fmt.Sprintf("%.6x,", sha256.Sum256([]byte(strings.Join(path, "\x00"))))
}

// Strip returns an object's JSON without the unwanted fields of live.
func (h ManualEdits) Strip(data []byte, live *kube.Live) []byte {
	if live == nil {
		return data
	}
	return Without(data, h.Unwanted(live))
}
