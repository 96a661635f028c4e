package config

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/source"
)

// setRef does not quote a bad address, which may hold a password.
func setRef(target *source.Ref, parse func(string) (source.Ref, error)) decode.Setter {
	return func(key string, value *yaml.Node) error {
		var url string
		if err := decode.String(&url)(key, value); err != nil {
			return err
		}
		ref, err := parse(url)
		if err != nil {
			return decode.Refuse(value, key+": "+err.Error(), "")
		}
		*target = ref
		return nil
	}
}

// setTaggedRef sets an address that is polled for new content, and so has a tag and no digest.
// exampleTag is the tag that the hint shows.
func setTaggedRef(target *source.Ref, exampleTag string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if err := setRef(target, source.ParseRef)(key, value); err != nil {
			return err
		}
		if target.Tag == "" || target.Digest != "" {
			hint := "use a URL such as oci://registry.example.com/fleet/shops:" + exampleTag
			return decode.Refuse(value, key+" must have a tag, and must not have a digest", hint)
		}
		return nil
	}
}

func isRepository(ref source.Ref) bool { return ref.Tag == "" && ref.Digest == "" }

func setRepositoryURL(target *string) decode.Setter {
	return setChannelURL(target, isRepository, "a repository URL without a tag or a digest")
}

func setRevisionURL(target *string) decode.Setter {
	isRevision := func(ref source.Ref) bool { return !isRepository(ref) }
	return setChannelURL(target, isRevision, "a URL that ends in :TAG or @DIGEST")
}

// setChannelURL sets an address in a publisher's file. expected describes the addresses that isValid accepts.
func setChannelURL(target *string, isValid func(source.Ref) bool, expected string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if variables.In(value.Value) {
			message := key + " cannot contain a variable, because all sites of a channel use the same URL"
			return decode.Refuse(value, message, "replace the variable with a fixed value")
		}
		var ref source.Ref
		if err := setRef(&ref, source.ParseRef)(key, value); err != nil {
			return err
		}
		if !isValid(ref) {
			return decode.Refuse(value, fmt.Sprintf("%s cannot be %q", key, ref.String()), "use "+expected)
		}
		*target = ref.String()
		return nil
	}
}

func setSemverRange(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		if _, err := semver.ParseRange(value); err != nil {
			return `a version range in quotes, such as "1.x" or ">=1.2.0 <2.0.0"`
		}
		*target = value
		return ""
	})
}

// setListenAddress sets a host and port, or "" for off.
func setListenAddress(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		if strings.EqualFold(value, "off") {
			*target = ""
			return ""
		}
		_, port, _ := net.SplitHostPort(value) // a bad address gives no port
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return `HOST:PORT such as 127.0.0.1:9474, ":9474" for all interfaces, or off`
		}
		*target = value
		return ""
	})
}
