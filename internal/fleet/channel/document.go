// Package channel is the signed document that tells a fleet what to run: its format,
// what it means for one site, and how one state follows another. docs/reference/fleet.md describes it for users.
package channel

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/source"
)

const (
	// SignedName is the name in a channel's signature. No bundle gets it by default, because it has a slash.
	SignedName = "tender/channel"
	fileName   = "channel.json"
	format     = 1
	maxBytes   = 8 << 20
	// MaxSequence is the highest number that every reader of JSON keeps exact.
	MaxSequence = 1<<53 - 1
)

// Document is one state of a channel.
type Document struct {
	Format int `json:"format"`
	// Address is the URL that sites follow.
	Address     string                   `json:"address"`
	Sequence    uint64                   `json:"sequence"`
	PublishedAt time.Time                `json:"publishedAt"`
	Publisher   Notes                    `json:"publisher,omitzero"`
	Variables   variables.Set            `json:"variables,omitempty"`
	Groups      []Group                  `json:"groups,omitempty"`
	Sites       map[string]variables.Set `json:"sites,omitempty"`
	Bundles     []Entry                  `json:"bundles"`
	// IsEncrypted is written if Sites has an encrypted value. A tender that would
	// take the ciphertext for the value does not know the field, and so refuses the document.
	IsEncrypted bool `json:"encryptedValues,omitempty"`
	// Rings is set for a publisher, if the channel has rings. The other fields are then those of the newest state.
	Rings *Rings `json:"-"`
	// Operations is set for a publisher. A site keeps them apart from its state.
	Operations Operations `json:"-"`
}

// Group is values for the sites that a selector matches.
type Group struct {
	Selector  string        `json:"selector"`
	Variables variables.Set `json:"variables"`
}

// Entry is one bundle of a channel.
type Entry struct {
	Name string `json:"name"`
	// URL always has a digest. If URL is empty, only the sites of the rollout get the bundle.
	URL       string        `json:"url,omitempty"`
	Selector  string        `json:"selector,omitempty"`
	Remove    bool          `json:"remove,omitempty"`
	Urgent    bool          `json:"urgent,omitempty"`
	Rollout   *Rollout      `json:"rollout,omitempty"`
	Variables variables.Set `json:"variables,omitempty"`
	// ReplacedBy names the bundles that a removal waits for. If it is nil, any other bundle may be the successor.
	ReplacedBy []string `json:"replacedBy,omitzero"`
	// Settings are a bundle's other keys, as in the config.
	Settings map[string]json.RawMessage `json:"settings,omitempty"`
	// Others are the bundle's entries for other sites. They are nested, so that a tender
	// which does not know the field refuses this one bundle, and not the whole channel.
	Others []Entry `json:"others,omitempty"`

	// Flaw says why the entry could not be read. The entry is then stored as raw, so that a later release can read it.
	Flaw *problem.Problem `json:"-"`
	raw  []byte
}

// Rollout is a revision for some of an entry's sites.
type Rollout struct {
	URL     string   `json:"url"`
	Version string   `json:"version,omitempty"`
	Percent float64  `json:"percent"`
	Sites   []string `json:"sites,omitempty"`
	Urgent  bool     `json:"urgent,omitempty"`
	// Halted is the reason why the rollout is halted, or empty.
	Halted    string   `json:"halted,omitempty"`
	Publisher Progress `json:"publisher"`
}

// Notes are read only by publishers. Unknown fields in them are ignored, so that they can grow without breaking sites.
type Notes struct {
	// Reports is the address to which the sites send their reports.
	Reports string `json:"reports,omitempty"`
	// Successors has the successors of each removed bundle.
	Successors map[string]Successors `json:"successors,omitempty"`
	// Nonce gives each attempt to publish a digest of its own.
	Nonce string `json:"nonce,omitempty"`
	// SiteKeys is set only in the record of site keys, which is stored as a channel with no bundles.
	SiteKeys map[string]SiteKey `json:"siteKeys,omitempty"`
}

// SiteKey is what a publisher remembers of a site.
type SiteKey struct {
	// Key is a fingerprint.
	Key string `json:"key"`
	// Failed is the sequence of the last report in which a rollout failed at the site.
	Failed uint64 `json:"failed,omitempty"`
}

// Progress is what only publishers read of a rollout or a ring. As in Notes, unknown fields are ignored.
type Progress struct {
	// Declared is the percent that the publisher's file had.
	Declared float64 `json:"declared"`
	Step     Step    `json:"step"`
	// Batch is equal for rollouts that advance together.
	// All rollouts without one count as one batch, because they may have begun in one push.
	Batch uint64 `json:"batch,omitempty"`
}

// UnmarshalJSON ignores unknown fields, even when the document's decoder is strict.
func (n *Notes) UnmarshalJSON(data []byte) error {
	type plain Notes
	return json.Unmarshal(data, (*plain)(n))
}

// UnmarshalJSON ignores unknown fields, even when the document's decoder is strict.
func (p *Progress) UnmarshalJSON(data []byte) error {
	type plain Progress
	return json.Unmarshal(data, (*plain)(p))
}

// Step is how a rollout came to its present percent.
type Step struct {
	// From is the percent before, unless this is the first step.
	From     *float64  `json:"from,omitempty"`
	Sequence uint64    `json:"sequence"`
	At       time.Time `json:"at"`
}

type plainEntry Entry

// UnmarshalJSON never fails, so that one entry cannot hold back the others.
func (e *Entry) UnmarshalJSON(data []byte) error {
	*e = Entry{}
	unknown, err := text.Strict(data, (*plainEntry)(e))
	flawed := slices.IndexFunc(e.Others, func(other Entry) bool { return other.Flaw != nil })
	switch {
	case unknown != "":
		e.Flaw = Upgrade(fmt.Sprintf("the bundle's entry in the channel has the field %.60s", unknown))
	case err != nil:
		e.Flaw = Upgrade("the bundle's entry in the channel has an unexpected type of value")
	case flawed >= 0:
		e.Flaw = e.Others[flawed].Flaw
	case slices.ContainsFunc(e.Others, func(other Entry) bool { return other.Name != e.Name || other.Others != nil }):
		e.Flaw = invalid("the bundle's entries in the channel are malformed")
	default:
		return nil
	}
	e.raw = append(e.raw, data...)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) {
	if e.Flaw != nil {
		return e.raw, nil
	}
	return json.Marshal(plainEntry(e))
}

// DependsOn returns the dependsOn setting, which may be one name or a list.
func (e Entry) DependsOn() (names []string) {
	value := e.Settings["dependsOn"]
	if value != nil && json.Unmarshal(value, &names) != nil {
		return []string{strings.Trim(string(value), `"`)}
	}
	return names
}

// Upgrade returns the problem for something that a later release has written.
func Upgrade(what string) *problem.Problem {
	return problem.New(problem.UpgradeNeeded, what+", which this version of tender does not know").
		WithHint("upgrade tender; until then, a site keeps its running revisions and still repairs their drift")
}

func invalid(message string) *problem.Problem {
	return problem.New(problem.InvalidChannel, message).
		WithHint("check the channel's URL, or publish the channel with `tender channel push`")
}

// Admit refuses an artifact that was not signed as a channel.
func Admit(m source.Metadata) error {
	if m.Name != SignedName {
		return invalid("the artifact is not a channel")
	}
	return nil
}

// Of reads the document of a verified artifact, which must be the one for address.
// If a later release has written the document, the error may come with a document that has only the sequence.
func Of(artifact *source.Artifact, address string) (*Document, error) {
	if err := Admit(artifact.Metadata()); err != nil {
		return nil, err
	}
	d, err := Unchecked(artifact)
	if d != nil && d.Address != address {
		return nil, wrongAddress(d.Address)
	}
	return d, err
}

func wrongAddress(signedFor string) error {
	message := fmt.Sprintf("the channel was signed for a different URL, %.200q", signedFor)
	return problem.New(problem.WrongAddress, message).
		WithHint("use the URL that the channel was signed for; " +
			"if a site should download it from a copy, list the copy's host under mirrors in the site's config")
}

// Unchecked is Of without the checks of the name and the address. It is for an export, which only transports a channel.
func Unchecked(artifact *source.Artifact) (*Document, error) {
	files, err := artifact.Files()
	if err != nil {
		return nil, err
	}
	d, err := Parse(files[fileName])
	if err != nil {
		return headOf(files[fileName], err), err
	}
	if d.Operations, err = OperationsOf(artifact); err != nil {
		return nil, err
	}
	if artifact.HasPart(RingsPart) {
		return withRings(artifact, d)
	}
	return d, nil
}

// headOf reads the two fields that every format has, if parseErr says that a later release has written data.
// Otherwise it returns nil.
func headOf(data []byte, parseErr error) *Document {
	var head struct {
		Address  string `json:"address"`
		Sequence uint64 `json:"sequence"`
	}
	if !problem.Is(parseErr, problem.UpgradeNeeded) || json.Unmarshal(data, &head) != nil ||
		head.Sequence == 0 || head.Sequence > MaxSequence {
		return nil
	}
	return &Document{Address: head.Address, Sequence: head.Sequence}
}

// Parse reads a document.
func Parse(data []byte) (*Document, error) {
	if len(data) > maxBytes {
		return nil, tooLarge()
	}
	d := &Document{}
	unknown, err := text.Strict(data, d)
	switch {
	case d.Format > format:
		return nil, Upgrade(fmt.Sprint("the channel has format ", d.Format))
	case unknown != "":
		return nil, Upgrade(fmt.Sprintf("the channel has the field %.60s", unknown))
	case err != nil || d.Format != format || d.Sequence == 0 || d.Sequence > MaxSequence || d.Bundles == nil:
		return nil, invalid("the channel's " + fileName + " is missing or malformed")
	}
	names := map[string]bool{}
	for _, e := range d.Bundles {
		if e.Name == "" || names[e.Name] {
			return nil, invalid("a bundle in the channel has no name, or two bundles have the same name")
		}
		names[e.Name] = true
	}
	for _, group := range d.Groups {
		if err := CheckSelector(group.Selector); err != nil {
			return nil, Upgrade("a group in the channel has a selector with new syntax")
		}
	}
	return d, nil
}

func tooLarge() error {
	return problem.New(problem.InvalidChannel, fmt.Sprintf("the channel is larger than %d MiB", maxBytes>>20)).
		WithHint("move per-site values to the sites' own configs, or split the fleet into several channels")
}

// JSON encodes the document for Parse.
func (d Document) JSON() []byte {
	d.Format = format
	d.IsEncrypted = d.HasEncryptedValues()
	d.Bundles = append([]Entry{}, d.Bundles...) // Parse refuses null.
	data, _ := json.Marshal(d)                  // Strings, numbers and parsed JSON always encode.
	return data
}

// Pack returns the artifact's content.
func (d Document) Pack() (source.Bundle, error) {
	data := d.JSON()
	operations := d.Operations.JSON()
	if max(len(data), len(operations)) > maxBytes {
		return source.Bundle{}, tooLarge()
	}
	bundle := source.Bundle{
		Metadata: source.Metadata{Name: SignedName, Created: d.PublishedAt},
		Parts:    map[string][]byte{},
	}
	if d.Rings != nil {
		data, bundle.Parts = d.packRings()
	}
	if !d.Operations.isEmpty() {
		bundle.Parts[OperationsPart] = operations
	}
	bundle.Files = map[string][]byte{fileName: data}
	return bundle, nil
}

// Entry returns the entry with the given name, or nil.
func (d *Document) Entry(name string) *Entry {
	for i := range d.Bundles {
		if d.Bundles[i].Name == name {
			return &d.Bundles[i]
		}
	}
	return nil
}
