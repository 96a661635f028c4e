package render

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/render/variables"
)

// revealer decrypts those of one site's values that a render uses.
//
// A value that it cannot decrypt gets a stand-in, and the problem is kept for the end of the render. An error from
// the lookup would not do, because a placeholder's default would then take the place of the password.
type revealer struct {
	// siteIdentity is the content of the site's own identity file, or nil. identities are the decryption keys.
	siteIdentity []byte
	identities   []age.Identity
	files        []VariableFile
	// isBlind gives a stand-in for every value. acceptsUnread makes a value that cannot be decrypted no problem.
	isBlind, acceptsUnread bool

	// decrypted has the values that were decrypted, and standIns has the variable of each stand-in that was given.
	decrypted map[variables.Token]variables.Decrypted
	standIns  map[string]string
	// problems has one problem for each variable, by its name.
	problems map[string]*problem.Problem
}

func newRevealer(b *batch, settings Settings) *revealer {
	return &revealer{
		siteIdentity: b.SiteIdentity, identities: b.opener.Identities, files: settings.EncryptedFiles,
		isBlind: b.hidesValues, acceptsUnread: b.AcceptsUnread,
		decrypted: map[variables.Token]variables.Decrypted{}, standIns: map[string]string{},
		problems: map[string]*problem.Problem{},
	}
}

// reveal returns a value with its encrypted parts decrypted. what names the value in a problem.
func (r *revealer) reveal(what, value string) string {
	if !variables.IsEncrypted(value) {
		return value
	}
	revealed, isWhole := variables.Reveal(value, func(token variables.Token) string { return r.open(what, token) })
	if !isWhole {
		r.problems[what] = problem.New(problem.DecryptionFailed, "the encrypted text in "+what+" is incomplete").
			WithHint("copy the whole line that `tender site encrypt` prints")
	}
	return revealed
}

func (r *revealer) open(what string, token variables.Token) string {
	standIn := fmt.Sprintf("%s%.6x", sops.StandIn, sha256.Sum256([]byte(token.String())))
	if found, isKnown := r.decrypted[token]; isKnown {
		return found.Value
	}
	if _, hasFailed := r.standIns[standIn]; !hasFailed && !r.isBlind {
		found, refusal := r.decrypt(what, token)
		if refusal == nil {
			r.decrypted[token] = found
			return found.Value
		}
		if !r.acceptsUnread {
			r.problems[what] = refusal
		}
	}
	r.standIns[standIn] = what
	return standIn
}

func (r *revealer) decrypt(what string, token variables.Token) (variables.Decrypted, *problem.Problem) {
	if token.IsFromSOPS() {
		return r.decryptFromFile(what, token)
	}
	own, _ := sops.ParseIdentities(r.siteIdentity) // away from the site there is none
	value, ok := token.Decrypt(slices.Concat(own, r.identities))
	if ok {
		return variables.Decrypted{Value: value, Secrets: []string{value}}, nil
	}
	message := "cannot decrypt " + what + ": it was encrypted for another machine, or was changed afterwards"
	return variables.Decrypted{}, problem.New(problem.DecryptionFailed, message).
		WithHint("encrypt the value again with `tender site encrypt`, and push the channel; " +
			"if the machine was replaced, accept its new site key first")
}

func (r *revealer) decryptFromFile(what string, token variables.Token) (variables.Decrypted, *problem.Problem) {
	refusal := problem.New(problem.DecryptionFailed, "cannot decrypt "+what+": no variable file has the value").
		WithHint("list the encrypted file under variableFiles in the config")
	for _, file := range r.files {
		tokens, _ := variables.Parse(file.Content) // the token has come from a file that parses
		if !slices.Contains(slices.Collect(maps.Values(tokens)), token.String()) {
			continue
		}
		all, bad := variables.DecryptFile(file.Content, r.identities)
		if bad != nil {
			refusal = problem.New(problem.DecryptionFailed, "cannot decrypt "+what+": "+bad.In(file.Path)).
				WithHint(bad.Hint)
		} else if found, isThere := all[token]; isThere {
			return found, nil
		}
	}
	return variables.Decrypted{}, refusal
}

// secrets returns what must be masked of the values that were decrypted.
func (r *revealer) secrets() (all []string) {
	for _, found := range r.decrypted {
		all = append(all, found.Secrets...)
	}
	return slices.DeleteFunc(all, func(secret string) bool { return secret == "true" || secret == "false" })
}

// err returns an error for the values that could not be decrypted, or nil.
func (r *revealer) err() error {
	var problems []*problem.Problem
	for _, what := range slices.Sorted(maps.Keys(r.problems)) {
		problems = append(problems, r.problems[what])
	}
	return refusal(problems)
}

// revealInJSON decrypts the strings of helm.values, whose placeholders were filled in when the settings were read.
func (r *revealer) revealInJSON(data []byte) []byte {
	return jsonString.ReplaceAllFunc(data, func(literal []byte) []byte {
		var value string
		if json.Unmarshal(literal, &value) != nil || !variables.IsEncrypted(value) {
			return literal
		}
		revealed, _ := json.Marshal(r.reveal("a value in helm.values", value)) // text always encodes
		return revealed
	})
}

const secretNameHint = "use an encrypted value only in the content of an object, such as the data of a Secret; " +
	"the status and the inventory show the names of objects"

// secretNameError is the refusal of an object whose name would give an encrypted value away.
func secretNameError(origin, what string) error {
	message := origin + ": the object's kind, namespace or name uses " + what + ", which is encrypted"
	return problem.New(problem.InvalidVariable, message).WithHint(secretNameHint)
}

// checkNames refuses an object that has one of the stand-ins in its identity. It also works for a chart's output.
func (r *revealer) checkNames(manifests []apply.Manifest) error {
	for _, m := range manifests {
		if len(r.standIns) == 0 || !containsStandIn(m.JSON) {
			continue
		}
		var d document
		_ = json.Unmarshal(m.JSON, &d.fields) // it was encoded just before
		for standIn, what := range r.standIns {
			if strings.Contains(headOf(d).text(), standIn) {
				return secretNameError(m.Origin, what)
			}
		}
	}
	return nil
}

// checkRevealedNames is checkNames for a chart that does not render with stand-ins.
// It passes over a short value, such as a port, which a name may have by chance.
func (r *revealer) checkRevealedNames(visible visibleText) error {
	for _, secret := range r.secrets() {
		for name := range visible.names {
			if len(secret) >= minSecretLength && strings.Contains(name, secret) {
				return secretNameError("the bundle", "a value of the site")
			}
		}
	}
	return nil
}

// checkPlaceholdersInNames is checkNames before substitution, where no filter can hide the value.
func (r *resolver) checkPlaceholdersInNames(t *template) error {
	for _, object := range t.objects {
		if t.syntax != SiteSyntax || object.parsed.fields == nil {
			continue
		}
		for _, name := range variables.NamesIn(object.head.text()) {
			if variables.IsEncrypted(r.values[name]) {
				r.used[name] = true
				return secretNameError(object.Origin, "site."+name)
			}
		}
	}
	return nil
}

// lookupClear is lookup for the names of files, which errors quote.
func (r *resolver) lookupClear(name string) (string, *text.Error) {
	if variables.IsEncrypted(r.values[name]) {
		r.used[name] = true
		message := "a kustomization uses site." + name + ", which is encrypted, in a file name or a count"
		r.revealer.problems[name] = problem.New(problem.InvalidVariable, message).
			WithHint("choose files with a variable that is not encrypted")
		return "", &text.Error{Message: message}
	}
	return r.lookup(name)
}
