package generated

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/tender-edge/tender/internal/base/problem"
)

// shortestSpan is the length from which a span does not stand in another value by chance.
const shortestSpan = 6

// Two renders may share a random character by chance, which then looks like the chart's own text.
const (
	rendersForChangedText = 4
	rendersBeforeRefusal  = 6
)

// Keep puts the live values into the first of each object's two renders, or refuses and changes nothing.
func Keep(objects []Object, renderAgain func([]Object) ([]Object, error)) error {
	for renders := 2; ; renders++ {
		if plan := planKeeping(objects); plan.isExact() || renders >= rendersForChangedText {
			refusal := plan.refusal()
			if refusal == nil {
				plan.apply()
			}
			if refusal == nil || renders == rendersBeforeRefusal {
				return refusal
			}
		}
		var err error
		if objects, err = renderAgain(objects); err != nil {
			return err
		}
	}
}

// keptField is a generated value with what the cluster has for it.
type keptField struct {
	generatedValue
	match
	object Object
}

// keepPlan is what to take from the cluster, for all objects of a chart.
type keepPlan struct {
	fields []keptField
	// isStale tells the spans that are made anew although the cluster has them.
	isStale func(rendered string) bool
	// kept has the live values that have found a span, by the span's text in the first render.
	kept map[string][]string
}

func planKeeping(objects []Object) keepPlan {
	p := keepPlan{kept: map[string][]string{}}
	var random []string
	for _, o := range objects {
		for _, v := range o.values() {
			m := matchSpans(v.renders, v.live)
			p.fields = append(p.fields, keptField{v, m, o})
			for i, s := range m.spans {
				if s.isRandom() {
					random = append(random, s[0])
				}
				if live, isKept := m.kept[i]; isKept && !slices.Contains(p.kept[s[0]], live) {
					p.kept[s[0]] = append(p.kept[s[0]], live)
				}
			}
		}
	}
	p.isStale = staleAmong(random, p.kept)
	return p
}

// isExact reports whether no text around a generated value has changed.
func (p keepPlan) isExact() bool {
	return !slices.ContainsFunc(p.fields, func(f keptField) bool { return !f.isExact })
}

// shared returns a replacer for the spans that the cluster lacks. A new address may hold a password kept elsewhere.
func (p keepPlan) shared() *strings.Replacer {
	var pairs []string
	for _, rendered := range slices.Backward(slices.SortedFunc(maps.Keys(p.kept), byLength)) {
		if len(rendered) >= shortestSpan && len(p.kept[rendered]) == 1 && !p.isStale(rendered) {
			pairs = append(pairs, rendered, p.kept[rendered][0])
		}
	}
	return strings.NewReplacer(pairs...)
}

// refusal names a field that would get a new value, although the cluster may have a value for that field.
func (p keepPlan) refusal() error {
	shared := p.shared()
	for _, f := range p.fields {
		for i, s := range f.spans {
			_, isKept := f.kept[i]
			if isKept || !s.isRandom() || shared.Replace(s[0]) != s[0] || formatOf(s[0]) == "time" || p.isStale(s[0]) {
				continue
			}
			suspects := slices.Concat(f.suspects[i], f.object.strayValues(s))
			if len(p.kept[s[0]]) > 1 || slices.ContainsFunc(suspects, p.isLeftOver) {
				return cannotPlace(f.object.Renders[0], f.field)
			}
		}
	}
	return nil
}

// isLeftOver reports whether a live text has nothing to do with a value that has found its span.
func (p keepPlan) isLeftOver(text string) bool {
	for _, values := range p.kept {
		for _, value := range values {
			if strings.Contains(value, text) || (len(value) >= shortestSpan && strings.Contains(text, value)) {
				return false
			}
		}
	}
	return true
}

// strayValues returns what the live object has of a span's shape in any field, and the render has nowhere.
// So it finds the value of a key that was renamed.
func (o Object) strayValues(s span) (found []string) {
	for _, text := range contentOf(o.Live) {
		if len(text) == len(s[0]) && s.fits(text) && (o.Live.isSecret() || s.resembles(text)) {
			found = append(found, text)
		}
		for _, at := range s.search(text) {
			if value := text[at[0]:at[1]]; s.resembles(value) {
				found = append(found, value)
			}
		}
	}
	rendered := strings.Join(contentOf(o.Renders[0]), "\n")
	return slices.DeleteFunc(found, func(value string) bool { return strings.Contains(rendered, value) })
}

func cannotPlace(d Manifest, field string) error {
	const hint = "set this field's values in helm.values, to those that the object has now; " +
		"or, to get new values, delete the old ones from the object, or delete the object, and run `tender sync`"
	message := fmt.Sprintf("%s: %s: %s: the chart generates a value here, and the object in the cluster has "+
		"a value that may or may not be the same account's; tender neither guesses nor replaces it",
		d.Origin, d.kindAndName(), strings.TrimPrefix(field, "."))
	return problem.New(problem.RenderFailed, message).WithHint(hint)
}

// apply puts the live values into the first render of each object.
func (p keepPlan) apply() {
	shared := p.shared()
	for _, f := range p.fields {
		var text strings.Builder
		for i, s := range f.spans {
			switch live, isKept := f.kept[i]; {
			case !s.isRandom() || p.isStale(s[0]):
				text.WriteString(s[0])
			case isKept:
				text.WriteString(live)
			default:
				text.WriteString(shared.Replace(s[0]))
			}
		}
		f.set(text.String())
	}
}

// staleAmong returns a test for the spans that are random, and yet depend on the chart's values.
func staleAmong(random []string, kept map[string][]string) func(string) bool {
	// A key, its certificate and their CA belong together.
	hasNewNames := slices.ContainsFunc(random, func(rendered string) bool {
		return slices.ContainsFunc(kept[rendered], func(live string) bool {
			return certificateNames(rendered) != certificateNames(live)
		})
	})
	stale := map[string]bool{}
	for _, rendered := range random {
		if _, err := bcrypt.Cost([]byte(rendered)); err != nil {
			stale[rendered] = hasNewNames && decodePEM(rendered) != nil
			continue
		}
		// A new hash of a password from the values is as good as the old one, and the password may have changed.
		stale[rendered] = !slices.ContainsFunc(random, func(password string) bool {
			return bcrypt.CompareHashAndPassword([]byte(rendered), []byte(password)) == nil
		})
	}
	return func(rendered string) bool { return stale[rendered] }
}

// decodePEM also reads a block that is in base64, as a caBundle is.
func decodePEM(text string) *pem.Block {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		text = string(decoded)
	}
	block, _ := pem.Decode([]byte(text))
	return block
}

func certificateNames(text string) string {
	block := decodePEM(text)
	if block == nil {
		return ""
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return ""
	}
	return fmt.Sprint(certificate.Subject.CommonName, certificate.DNSNames, certificate.IPAddresses)
}
