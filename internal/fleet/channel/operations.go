package channel

import (
	"encoding/json"

	"github.com/tender-edge/tender/source"
)

// OperationsPart is the name of the part that has a channel's Operations.
const OperationsPart = "operations.json"

// Operations is what a channel says about running the fleet, as opposed to what the fleet runs. It is in no state,
// so it skips the rings. A reader ignores the fields that it does not know, and an old tender ignores the whole part.
type Operations struct {
	Settings
	// Actions has the oldest first.
	Actions []SignedAction `json:"actions,omitempty"`
	// Recipients are the age public keys to which sites encrypt their evidence and their support archives.
	Recipients []string `json:"recipients,omitempty"`
}

// JSON encodes the operations for ParseOperations.
func (o Operations) JSON() []byte {
	data, _ := json.Marshal(o) // Strings, numbers and parsed JSON always encode.
	return data
}

// isEmpty reports whether a channel can do without the part.
func (o Operations) isEmpty() bool { return string(o.JSON()) == "{}" }

// ParseOperations reads the operations.
func ParseOperations(data []byte) (o Operations, _ error) {
	if len(data) > maxBytes {
		return o, tooLarge()
	}
	if json.Unmarshal(data, &o) != nil {
		return Operations{}, invalid("the channel's " + OperationsPart + " is malformed")
	}
	return o, nil
}

// OperationsOf reads the operations of a verified artifact. The part must have been downloaded, if there is one.
func OperationsOf(artifact *source.Artifact) (Operations, error) {
	if !artifact.HasPart(OperationsPart) {
		return Operations{}, nil
	}
	data, err := artifact.Part(OperationsPart)
	if err != nil {
		return Operations{}, err
	}
	return ParseOperations(data)
}
