package overview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tender-edge/tender/internal/base/problem"
)

// FactFilter selects sites by one fact.
type FactFilter struct {
	Fact     Fact
	operator string
	// One of pattern, version and number is the value to compare with.
	pattern *regexp.Regexp
	version []int
	number  float64
}

// ParseFactFilter reads a filter such as diskFree<2Gi. Its error is a usage error.
func ParseFactFilter(text string) (f FactFilter, err error) {
	parts := regexp.MustCompile(`^\s*([\w-]+)\s*(<=|>=|!=|==?|<|>)\s*(\S.*?)\s*$`).FindStringSubmatch(text)
	if parts == nil {
		return f, problem.Usage(fmt.Sprintf("--fact: %q is not a comparison", text),
			"write a fact, one of = != < <= > >=, and a value, in quotes: --fact 'diskFree<2Gi'")
	}
	if f.Fact, err = FindFact("--fact", parts[1]); err != nil {
		return f, err
	}
	f.operator = strings.Replace(parts[2], "==", "=", 1)
	if hint := f.setValue(parts[3]); hint != "" {
		return f, problem.Usage(fmt.Sprintf("--fact: invalid comparison %q", text), hint)
	}
	return f, nil
}

// setValue returns a hint if the value does not suit the fact and the operator.
func (f *FactFilter) setValue(value string) (hint string) {
	isEquality := f.operator == "=" || f.operator == "!="
	switch unit := f.Fact.unit; {
	case isEquality && (f.Fact.number == nil || value == unknownFact):
		// Unlike in path.Match, * also matches the slashes in containerd://2.1.0.
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(value, "?"))
		expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted)
		f.pattern = regexp.MustCompile("(?is)^" + expression + "$")
		if unit == inVersions && strings.Trim(value, "v0123456789.") == "" {
			f.version = versionIn(value)
		}
	case unit == inWords:
		return "compare " + f.Fact.Name + " with = or !=; in the value, * matches any text"
	case unit == inVersions:
		if f.version = versionIn(value); f.version == nil {
			return "use a version, such as 1.33"
		}
	case unit == inSeconds:
		duration, err := time.ParseDuration(value)
		if err != nil || duration < 0 {
			return "use a duration, such as 5m; it applies to clocks that are ahead and to clocks that are behind"
		}
		f.number = duration.Seconds()
	case unit == inBytes:
		// To Kubernetes, 500m is half a byte.
		size, err := resource.ParseQuantity(strings.TrimSuffix(value, "B"))
		if err != nil || size.Sign() < 0 || strings.HasSuffix(value, "m") {
			return "use a size, such as 2Gi or 500M"
		}
		f.number = size.AsApproximateFloat64()
	default:
		count, err := strconv.ParseUint(value, 10, 32)
		if err != nil {
			return "use a whole number"
		}
		f.number = float64(count)
	}
	return ""
}

// versionIn returns the first numbers with dots between them, such as 1, 33 and 1 for v1.33.1+k3s1.
func versionIn(text string) (numbers []int) {
	start := strings.IndexAny(text, "0123456789")
	if start < 0 {
		return nil
	}
	text = text[start:]
	text = strings.TrimSuffix(text, strings.TrimLeft(text, "0123456789."))
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// matches is false for a fact that the site has not reported, unless the filter asks for that.
func (f FactFilter) matches(s *Site) bool {
	shown := f.Fact.Show(s)
	var order int
	switch {
	case shown == unknownFact:
		return f.operator == "=" && f.pattern != nil && f.pattern.MatchString(shown) && !f.pattern.MatchString("")
	case f.version != nil:
		// Only the parts that the filter has count, so 1.33.4 is neither above nor below 1.33.
		own := versionIn(shown)
		if own == nil {
			return f.operator == "!="
		}
		order = slices.Compare(own[:min(len(own), len(f.version))], f.version)
	case f.pattern != nil:
		return f.pattern.MatchString(shown) == (f.operator == "=")
	default:
		size, _ := f.Fact.size(s)
		order = cmp.Compare(size, f.number)
	}
	if f.operator == "!=" {
		return order != 0
	}
	return strings.Contains(f.operator, []string{"<", "=", ">"}[order+1])
}
