package text

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Strict decodes JSON into target, and returns the quoted name of the first field that target lacks.
// The known fields are still filled in. encoding/json has no error type for an unknown field.
func Strict[T comparable](data []byte, target T) (unknown string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(target); err == nil {
		return "", nil
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return name, nil
	}
	return "", err
}
