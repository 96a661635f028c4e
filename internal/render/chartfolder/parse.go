package chartfolder

import (
	"net/url"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render/decode"
)

var (
	versionMetadata = lazy.Regexp(`^[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*$`)
	namespaceName   = lazy.Regexp(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
)

// ParseSpec reads a SpecFile. name is the file's name in errors.
func ParseSpec(name string, raw []byte) (Spec, error) {
	var s Spec
	err := readFile(name, raw, decode.Fields{
		"chart":       setChart(&s.Chart),
		"repo":        setRepo(&s.Repo),
		"version":     decode.String(&s.Version),
		"verify":      decode.Nested(verifyFields(&s.Verify)),
		"releaseName": decode.Matching(&s.ReleaseName, ReleaseNamePattern(), ReleaseNameRule),
		"valuesFiles": setList(&s.ValuesFiles, setPath),
		"skipCRDs":    decode.Bool(&s.SkipCRDs),
		"resources":   setList(&s.Resources, setPath),
		"patches":     setList(&s.Patches, setPatch),
		"images":      setList(&s.Images, setImage),

		"versionMetadata":  decode.Matching(&s.VersionMetadata, versionMetadata(), "letters, digits, dots and dashes"),
		"storageNamespace": decode.Matching(&s.StorageNamespace, namespaceName(), "the name of a namespace"),
	})
	if err != nil {
		return Spec{}, err
	}
	return s, inFile(name, s.checkSource())
}

func (s Spec) checkSource() error {
	refuse := func(message, hint string) error { return &decode.Error{Message: message, Hint: hint} }
	isInRepo := !s.IsLocal() && !s.IsOCI()
	switch {
	case s.Chart == "":
		return refuse("the key chart is missing", "name the chart, as in chart: oci://registry.example.com/charts/pos")
	case isInRepo && s.Repo == "":
		return refuse("the key repo is missing",
			"set repo to the URL of the Helm repository; for a chart in a subfolder, start chart with ./")
	case !isInRepo && s.Repo != "":
		return refuse("repo is only for a chart in an HTTP Helm repository", "remove the key repo")
	case s.IsLocal() && (s.Version != "" || s.Verify != Verify{}):
		return refuse("version and verify are not for a chart in a subfolder", "remove those keys")
	case isInRepo && s.Verify.Key != "":
		return refuse("verify.key is only for a chart in an OCI registry",
			"use verify.keyring to verify the chart's provenance file")
	default:
		return nil
	}
}

func verifyFields(v *Verify) decode.Fields {
	return decode.Fields{"key": setPath(&v.Key), "keyring": setPath(&v.Keyring)}
}

func setChart(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		*target = value
		address, isOCI := strings.CutPrefix(value, "oci://")
		name, err := ociname.Parse(address)
		switch {
		case isOCI && (err != nil || name.Tag != ""):
			return "oci://HOST/REPOSITORY with no login and no tag, and put the tag under version"
		case !isOCI && (!filepath.IsLocal(value) || filepath.Clean(value) == "." || strings.Contains(value, ":")):
			return "a chart's name, an oci:// URL, or a subfolder such as ./chart"
		default:
			return ""
		}
	})
}

// setRepo refuses a login, because the file is published with the bundle.
func setRepo(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		*target = value
		address, err := url.Parse(value)
		if err != nil || (address.Scheme != "https" && address.Scheme != "http") || address.Host == "" {
			return "an https:// URL; for a registry, put the chart's whole oci:// URL under chart"
		}
		if address.User != nil || strings.Contains(value, "?") {
			return "a URL with no login and no query, and store the login with `helm repo add`"
		}
		return ""
	})
}

func setPath(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		*target = value
		if !filepath.IsLocal(value) {
			return "the relative path of a file inside this folder"
		}
		return ""
	})
}

func setPatch(p *Patch) decode.Setter {
	return func(_ string, node *yaml.Node) error {
		p.Line = node.Line
		err := decode.Mapping("a patch", node, decode.Fields{
			"path":     setPath(&p.Path),
			"patch":    setPatchText(&p.Patch),
			"target":   decode.Nested(targetFields(&p.Target)),
			"optional": decode.Bool(&p.Optional),
		})
		if err == nil && (p.Path == "") == (p.Patch == "") {
			return decode.Refuse(node, "a patch needs either path or patch, and not both",
				"name a file under path, or write the patch itself under patch: |")
		}
		return err
	}
}

// setPatchText keeps the text's indentation, which decode.String would trim from the first line.
func setPatchText(target *string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if value.Kind != yaml.ScalarNode {
			return decode.Refuse(value, key+" must be text", "write patch: | and indent the patch below that line")
		}
		*target = value.Value
		return nil
	}
}

func targetFields(t *Target) decode.Fields {
	return decode.Fields{
		"group":              setOptional(&t.Group),
		"version":            setOptional(&t.Version),
		"kind":               setOptional(&t.Kind),
		"name":               setOptional(&t.Name),
		"namespace":          setOptional(&t.Namespace),
		"labelSelector":      setOptional(&t.LabelSelector),
		"annotationSelector": setOptional(&t.AnnotationSelector),
	}
}

// setOptional accepts "", which kustomizations often give as the group of a core kind.
func setOptional(target *string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if value.Kind == yaml.ScalarNode && value.Value == "" && !decode.IsNull(value) {
			return nil
		}
		return decode.String(target)(key, value)
	}
}

func setImage(i *Image) decode.Setter {
	return func(_ string, node *yaml.Node) error {
		i.Line = node.Line
		err := decode.Mapping("an image", node, decode.Fields{
			"name":     decode.String(&i.Name),
			"newName":  decode.String(&i.NewName),
			"newTag":   decode.String(&i.NewTag),
			"digest":   decode.String(&i.Digest),
			"optional": decode.Bool(&i.Optional),
		})
		if err == nil && (i.Name == "" || i.NewName+i.NewTag+i.Digest == "") {
			return decode.Refuse(node, "an image needs name, and one of newName, newTag and digest",
				"write an entry such as {name: redis, newTag: 8.0.1}")
		}
		return err
	}
}
