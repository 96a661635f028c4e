package channel

import (
	"crypto"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/trust/cosign"
)

// actionType is the payload type of an action's envelope.
const actionType = "application/vnd.tender.action+json"

// Verb says what an action does. The list is fixed, so that a channel can never run a command on a machine.
type Verb string

// The verbs.
const (
	Retry    Verb = "retry"
	Hold     Verb = "hold"
	Resume   Verb = "resume"
	Rollback Verb = "rollback"
	Sync     Verb = "sync"
	Prune    Verb = "prune"
	Support  Verb = "support"
)

// Verbs returns all verbs.
func Verbs() []Verb { return []Verb{Retry, Hold, Resume, Rollback, Sync, Prune, Support} }

// Action asks sites to do something once. docs/reference/actions.md describes it for users.
type Action struct {
	// Channel is the URL of the only channel that may carry the action.
	Channel string `json:"channel"`
	Verb    Verb   `json:"action"`
	// Either Site or Selector is set.
	Site     string `json:"site,omitempty"`
	Selector string `json:"selector,omitempty"`
	// Bundle is empty for all bundles of the channel.
	Bundle string `json:"bundle,omitempty"`
	// Revision is the digest that the action was meant for. Version is only for people.
	Revision string `json:"revision,omitempty"`
	Version  string `json:"version,omitempty"`

	// To is the target of a rollback, as in `tender rollback --to`.
	To string `json:"to,omitempty"`
	// Offered has the digests of the bundle that the channel had when a rollback was sent.
	Offered []string `json:"offered,omitempty"`
	// Now lets a sync ignore the update window.
	Now bool `json:"now,omitempty"`
	// Until is the end of a hold.
	Until time.Time `json:"until,omitzero"`
	// Overrules has the codes of the safety stops that the operator has seen, and that a retry may lift.
	Overrules []string `json:"overrules,omitempty"`
	// Objects are those that a prune may delete. Listing is the site's fingerprint of the list that showed them.
	Objects []string `json:"objects,omitempty"`
	Listing string   `json:"listing,omitempty"`

	Reason    string    `json:"reason,omitempty"`
	IssuedAt  time.Time `json:"issuedAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Signers are fingerprints. They are only a claim, for a reader who lacks the keys.
	Signers []string `json:"signers"`
}

// IsFor reports whether the action is addressed to a site. labels are the site's values, with its name.
func (a Action) IsFor(labels variables.Set) bool {
	if a.Site != "" {
		return a.Site == labels[variables.SiteName]
	}
	return a.Selector != "" && Matches(a.Selector, labels)
}

// NeedsRevision reports whether the action is meant for one revision that the operator chooses.
func (a Action) NeedsRevision() bool { return a.Verb == Retry || a.Verb == Rollback || a.Now }

// NeedsBundle reports whether the action must name a bundle.
func (a Action) NeedsBundle() bool { return a.NeedsRevision() || a.Verb == Prune }

// IsAboutHold reports whether the action sets or ends a hold.
func (a Action) IsAboutHold() bool { return a.Verb == Hold || a.Verb == Resume }

// Covers reports whether the action is about a bundle of its channel.
func (a Action) Covers(bundle string) bool { return a.Bundle == "" || a.Bundle == bundle }

// Sign returns the action with signatures of its own. Later publishers sign the channel again, so the channel's
// signature could neither say who has asked for the action, nor lose its force when that person's key is revoked.
func (a Action) Sign(keys []crypto.Signer) (SignedAction, error) {
	a.Signers = nil
	for _, key := range keys {
		a.Signers = append(a.Signers, cosign.Fingerprints(key.Public())...)
	}
	payload, err := json.Marshal(a)
	if err != nil {
		return SignedAction{}, err
	}
	envelope, err := cosign.SignEnvelope(actionType, payload, keys...)
	return SignedAction{Envelope: envelope}, err
}

// SignedAction is an action as a channel carries it.
type SignedAction struct {
	Envelope json.RawMessage `json:"envelope"`
	// Sequence is the first version of the channel that can have had the action.
	Sequence    uint64 `json:"sequence"`
	IsCancelled bool   `json:"cancelled,omitempty"`
}

// OpenAction is an action that has been read. Nothing in it counts until its signers are known.
type OpenAction struct {
	Action
	// ID is a digest of the signed payload, so a copy of the action has the same ID.
	ID          string
	IsCancelled bool
	// IsUnknown says that the action has a field or a verb that a later release has added.
	IsUnknown bool

	envelope cosign.Envelope
}

// Open reads an action. Anything that is not an action is addressed to no site.
func (s SignedAction) Open() OpenAction {
	envelope, isAction := cosign.Open(s.Envelope, actionType)
	a := OpenAction{ID: fmt.Sprintf("%.6x", sha256.Sum256(envelope.Payload)), IsCancelled: s.IsCancelled}
	if !isAction || json.Unmarshal(envelope.Payload, &a.Action) != nil {
		return OpenAction{ID: a.ID, IsUnknown: true}
	}
	unknownField, _ := text.Strict(envelope.Payload, &Action{})
	a.IsUnknown = unknownField != "" || !slices.Contains(Verbs(), a.Verb)
	a.envelope = envelope
	return a
}

// SignersAmong returns the fingerprints of those keys that have signed the action.
func (a OpenAction) SignersAmong(keys []crypto.PublicKey) []string {
	hasNotSigned := func(key crypto.PublicKey) bool { return !a.envelope.SignedBy(key) }
	signers := cosign.Fingerprints(slices.DeleteFunc(slices.Clone(keys), hasNotSigned)...)
	slices.Sort(signers)
	return slices.Compact(signers)
}

// OpenActions returns the channel's actions, the oldest first.
func (o Operations) OpenActions() []OpenAction {
	var actions []OpenAction
	for _, signed := range o.Actions {
		actions = append(actions, signed.Open())
	}
	return actions
}

// For returns the operations without the actions that name another site.
func (o Operations) For(site string) Operations {
	o.Actions = slices.DeleteFunc(slices.Clone(o.Actions), func(signed SignedAction) bool {
		named := signed.Open().Site
		return named != "" && named != site
	})
	return o
}
