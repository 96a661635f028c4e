package vendoring

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxIndexBytes = 200 << 20
	// maxDecodedBytes limits the YAML that is decoded at once, which takes about twenty times its size in memory.
	maxDecodedBytes = 32 << 20
)

// indexEntry is one version of a chart in a repository's index.yaml.
type indexEntry struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
	Removed bool     `json:"removed" yaml:"removed"`
}

// errNoIndex quotes nothing, since the answer may be a login page that repeats the login.
var errNoIndex = errors.New("is not the index of a Helm repository")

// readIndex returns the entries of one chart, and the names of all charts.
func readIndex(index []byte, chart string) (entries []indexEntry, names []string, _ error) {
	index = bytes.TrimPrefix(index, []byte("\ufeff"))
	if json.Valid(index) {
		return readJSONIndex(index, chart)
	}
	section, names := cutSection(index, chart)
	if len(names) > 0 && section == nil {
		return nil, names, nil
	}
	var one map[string][]indexEntry
	if section != nil && decodeYAML(section, &one) == nil {
		return one[chart], names, nil
	}
	// The index is in flow style, or the chart's section refers to an anchor in another.
	var whole struct{ Entries map[string][]indexEntry }
	if err := decodeYAML(index, &whole); err != nil {
		return nil, nil, err
	}
	if whole.Entries == nil {
		return nil, nil, errNoIndex
	}
	return whole.Entries[chart], slices.Sorted(maps.Keys(whole.Entries)), nil
}

func readJSONIndex(index []byte, chart string) (entries []indexEntry, names []string, _ error) {
	var whole struct{ Entries map[string]json.RawMessage }
	if json.Unmarshal(index, &whole) != nil || whole.Entries == nil {
		return nil, nil, errNoIndex
	}
	_ = json.Unmarshal(whole.Entries[chart], &entries) // an entry with a wrong type must not hide the others
	return entries, slices.Sorted(maps.Keys(whole.Entries)), nil
}

// decodeYAML ignores a value of the wrong type, so that one bad entry does not hide the others.
func decodeYAML[T any](raw []byte, target *T) error {
	if len(raw) > maxDecodedBytes {
		return errors.New("has more than 32 MiB that would have to be decoded for this chart")
	}
	err := yaml.Unmarshal(raw, target)
	if _, isWrongType := errors.AsType[*yaml.TypeError](err); err != nil && !isWrongType {
		return errNoIndex
	}
	return nil
}

// cutSection finds a chart's lines under "entries:" by their indentation alone. A large index has
// hundreds of charts, and decoding all of them would take seconds and up to a gigabyte.
func cutSection(index []byte, chart string) (section []byte, names []string) {
	isInEntries, isInChart := false, false
	keyIndent := 0
	for line := range bytes.Lines(index) {
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		content = bytes.TrimSpace(content)
		switch {
		case len(content) == 0 || content[0] == '#':
		case indent == 0:
			isInEntries = string(content) == "entries:"
			isInChart = false
		case !isInEntries:
		case keyIndent == 0 && (content[0] == '{' || content[0] == '?'):
			return nil, nil
		case (keyIndent == 0 || indent == keyIndent) && content[0] != '-':
			keyIndent = indent
			key, _, _ := strings.Cut(string(content), ":")
			names = append(names, strings.Trim(key, `"' `))
			isInChart = names[len(names)-1] == chart
		}
		if isInChart {
			section = append(section, line...)
		}
	}
	return section, names
}
