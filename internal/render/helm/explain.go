package helm

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/subprocess"
)

var gatewayURL = lazy.Regexp(`http://127\.0\.0\.1:\d+/[A-Z2-7]+`)

// explain turns the stderr of a failed helm into an error whose chain has a *mask.Error.
func (r Release) explain(stderr string, exit error) error {
	if strings.Contains(stderr, "out of memory") {
		return subprocess.OutOfMemory()
	}
	_, message, found := strings.Cut("\n"+stderr, "\nError: ")
	message, _, _ = strings.Cut(message, "Use --debug flag")
	if !found {
		message = exit.Error()
	}
	message = strings.Join(strings.Fields(gatewayURL().ReplaceAllString(message, "")), " ")

	full := failed(message).
		WithHint("fix the chart or its values, and check the result with `tender render`")
	withheld := mask.Withheld("helm template", "on your copy of the chart, with the site's values")
	summary := failed(r.Chart.summarize(message) + withheld).
		WithHint("fix the chart or its values")
	for _, p := range []*problem.Problem{full, summary} {
		switch {
		case strings.Contains(message, "execution error at"):
			// The chart has written this text, with required or fail, so the phrases below mean nothing in it.
		case strings.Contains(message, "missing in charts/ directory"):
			p.Hint = "run `helm dependency build` (for a chart folder, `tender vendor`), and push the chart again; " +
				"sites do not download dependencies"
		case strings.Contains(message, "no matches for kind"):
			p.Code = problem.UnknownKind
			p.Hint = "check the object's apiVersion and kind, or install the CRD for that kind first"
		case strings.Contains(message, "is forbidden"):
			p.Code = problem.Forbidden
			p.Hint = "allow the bundle's serviceAccount (or the kubeconfig's user, if there is no serviceAccount) " +
				"to get and list the objects that the chart reads"
		}
	}
	err := &mask.Error{Full: full, Summary: summary}
	if strings.Contains(message, "cannot be imported into the current release") {
		return ownershipError{err}
	}
	return err
}

// ownershipError is Helm's refusal to install over an object that Helm does not own.
type ownershipError struct{ error }

func (e ownershipError) Unwrap() error { return e.error }

var errorKinds = mask.Kinds{
	{Signs: []string{"execution error at"}, Words: "the chart rejected the values"},
	{Signs: []string{"YAML parse error"},
		Words: "the template's output is not valid YAML; a value in the template may need `| quote`"},
	{Signs: []string{"specifications of the schema"}, Words: "the values do not match values.schema.json"},
	{Signs: []string{"parse error at"}, Words: "the template has a syntax error"},
	{Signs: []string{"nil pointer evaluating"}, Words: "a value is not set (nil pointer)"},
	{Signs: []string{"range can't iterate"}, Words: "range needs a list or a mapping"},
	{Signs: []string{"can't evaluate field"}, Words: "a field is read from a value that is not a mapping"},
	{
		Signs: []string{
			"wrong type for value", "invalid value; expected", "incompatible types", "interface conversion",
		},
		Words: "a value has the wrong type",
	},
	{Signs: []string{"wrong number of args"}, Words: "a function has the wrong number of arguments"},
	{Signs: []string{"no template \""}, Words: "a named template is not defined"},
	{Signs: []string{"is forbidden"}, Words: "the API server denied a lookup (forbidden)"},
	{Signs: []string{"error calling"}, Words: "a template function failed"},
	{Signs: []string{"missing in charts/ directory"}, Words: "a dependency is missing in charts/"},
	{Signs: []string{"no matches for kind"}, Words: "the chart uses a kind that the cluster does not know"},
	{Signs: []string{"requires kubeVersion"}, Words: "the chart's kubeVersion does not allow this Kubernetes version"},
	{Signs: []string{"failed to parse /dev/fd/"}, Words: "a values file is not a YAML mapping"},
	{Signs: []string{"values.yaml"}, Words: "the chart's values.yaml cannot be read"},
	{Signs: []string{"Chart.yaml", "chart.metadata"}, Words: "Chart.yaml is not valid"},
	{Signs: []string{"library charts"}, Words: "a library chart cannot be installed"},
	{Signs: []string{"unable to build kubernetes objects"},
		Words: "the chart's output is not valid Kubernetes objects"},
}

var (
	templatePosition = lazy.Regexp(`([\w./+-]+/)(templates/[\w./+-]+)((?::\d{1,5}){0,2})`)
	outputLine       = lazy.Regexp(`error converting YAML to JSON: yaml: line (\d{1,6}):`)
	expression       = lazy.Regexp(` at <[^>]*?(\.Values(?:\.\w+)+)`)
	function         = lazy.Regexp(`error calling (\w+):|function "(\w+)" not defined`)
	servedKind       = lazy.Regexp(`no matches for kind "(\w+)"`)
	// schemaField has the wordings of Helm 3.18 and later, and of the releases before.
	schemaField = lazy.Regexp(`- at '([^']*)':(?: missing property '(\w+)')?|` +
		`- ([\w.()]+): (?:(\w+) is required)?`)
	// ownMessage is the text that a chart passes to required or fail, or the start of a format for one.
	ownMessage = lazy.Regexp(`\b(?:required|fail)\s+(?:\(printf?\s+)?("(?:[^"\\]|\\.)*")`)
)

// summarize says where and of what kind Helm's error is. Each name in the summary is also in the chart's own files.
func (c Chart) summarize(message string) string {
	own := c.source()
	kind := cmp.Or(errorKinds.First(message), "the chart cannot be rendered")
	var field, detail string
	if found := mask.Submatch(expression(), message); own.has(found) {
		field = found
	}
	if line := mask.Submatch(outputLine(), message); line != "" {
		field = "line " + line + " of the output"
	}
	if strings.Contains(message, "specifications of the schema") {
		field = own.schemaFields(message)
	}
	for _, match := range function().FindAllStringSubmatch(message, -1) {
		if name := match[1] + match[2]; own.has(name) {
			detail = "the function " + name
		}
	}
	if name := mask.Submatch(servedKind(), message); own.has(name) {
		detail = name
	}
	return mask.Join(own.templateLocation(message), field, kind, cmp.Or(own.failMessage(message), detail))
}

// source is the part of a chart that holds no values, and so is safe to quote.
type source struct {
	templateNames []string
	// charts has the text of each Chart.yaml.
	templates, schemas, charts []byte
}

func (c Chart) source() source {
	var s source
	c.each(func(name string, content []byte) {
		switch at := strings.LastIndex(name, "templates/"); {
		case at >= 0:
			s.templateNames = append(s.templateNames, name[at:])
			s.templates = append(s.templates, content...)
		case path.Base(name) == "values.schema.json":
			s.schemas = append(s.schemas, content...)
		case path.Base(name) == ChartFile:
			s.charts = append(s.charts, content...)
		}
	})
	return s
}

func (s source) has(text string) bool { return text != "" && bytes.Contains(s.templates, []byte(text)) }

// templateLocation returns the first and the last template that Helm names: the outermost, and the one at fault.
func (s source) templateLocation(message string) string {
	isUnknown := func(folder string) bool { return folder != "charts" && !bytes.Contains(s.charts, []byte(folder)) }
	var locations []string
	for _, match := range templatePosition().FindAllStringSubmatch(message, -1) {
		known := slices.Contains(s.templateNames, match[2]) &&
			!slices.ContainsFunc(strings.Split(match[1], "/"), isUnknown)
		if known && (locations == nil || match[3] != "") {
			locations = append(locations, match[0])
		}
	}
	if locations == nil {
		return ""
	}
	return strings.Join(slices.Compact([]string{locations[0], locations[len(locations)-1]}), ", in ")
}

// failMessage returns the text that the chart passed to required or fail. It is taken from the template,
// because Helm's message may have values in it.
func (s source) failMessage(message string) string {
	_, reported, found := strings.Cut(message, "execution error at")
	if !found {
		return ""
	}
	_, reported, _ = strings.Cut(reported, "): ")
	longest := ""
	for _, match := range ownMessage().FindAllSubmatch(s.templates, -1) {
		words, _ := strconv.Unquote(string(match[1])) // Helm fails to parse such a template earlier
		words, _, _ = strings.Cut(strings.Join(strings.Fields(words), " "), "%")
		if len(words) > len(longest) && strings.HasPrefix(reported, words) {
			longest = words
		}
	}
	if longest != "" && longest != reported {
		return strings.TrimSpace(longest) + " " + mask.Hidden
	}
	return longest
}

// maxSchemaFields keeps the summary of a schema's errors short.
const maxSchemaFields = 5

// schemaFields returns the values that the schema refuses, by the names that the schema itself has.
func (s source) schemaFields(message string) string {
	inSchema := func(key string) bool { return bytes.Contains(s.schemas, []byte(strconv.Quote(key))) }
	var fields []string
	for _, match := range schemaField().FindAllStringSubmatch(message, maxSchemaFields) {
		steps := strings.FieldsFunc(strings.Join(match[1:], "/"), func(r rune) bool { return r == '/' || r == '.' })
		steps = slices.DeleteFunc(steps, func(step string) bool { return step == "(root)" })
		if len(steps) > 0 {
			fields = append(fields, mask.Path(strings.Join(steps, "."), inSchema))
		}
	}
	return strings.Join(slices.Compact(fields), ", ")
}
