package config

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/source"
)

// registryFields returns the keys of one registry. Each file that they name is added to named.
func registryFields(r *source.Registry, named *[]File, files *fileReader) decode.Fields {
	setFile := func(target *string) decode.Setter {
		return func(key string, value *yaml.Node) error {
			err := files.path(target)(key, value)
			*named = append(*named, File{Path: *target, Where: files.position(value), key: key})
			return err
		}
	}
	return decode.Fields{
		"plainHTTP":      decode.Bool(&r.PlainHTTP),
		"caFile":         setFile(&r.CAFile),
		"certFile":       setFile(&r.CertFile),
		"keyFile":        setFile(&r.KeyFile),
		"username":       decode.String(&r.Username),
		"passwordFile":   setFile(&r.PasswordFile),
		"sshKeyFile":     setFile(&r.SSHKeyFile),
		"knownHostsFile": setFile(&r.KnownHostsFile),
		"mirrors":        setMirrors(&r.Mirrors),
	}
}

func setRegistries(c *Config, files *fileReader) decode.Setter {
	return func(what string, node *yaml.Node) error {
		return decode.Pairs(what, node, func(key, value *yaml.Node) error {
			ref, err := parseRefPrefix(key.Value)
			if err != nil || strings.Contains(key.Value, "/") {
				return decode.Refuse(key, "each name under registries must be a host, with its port if the URL has one",
					"write the host like registry.example.com:5000, with no scheme and no path")
			}
			var r source.Registry
			fields := registryFields(&r, &c.registryFiles, files)
			if err := decode.Mapping("the registry "+ref.Host, value, fields); err != nil {
				return err
			}
			c.Registries[ref.Host] = r
			return validateRegistry(key, r)
		})
	}
}

func validateRegistry(key *yaml.Node, r source.Registry) error {
	switch {
	case (r.CertFile == "") != (r.KeyFile == ""):
		return decode.Refuse(key, "only one of certFile and keyFile is set", "set both, or neither")
	case (r.Username == "") != (r.PasswordFile == ""):
		return decode.Refuse(key, "only one of username and passwordFile is set", "set both, or neither")
	case (r.SSHKeyFile == "") != (r.KnownHostsFile == ""):
		const hint = "set both, or neither; `ssh-keyscan HOST` prints the content for knownHostsFile"
		return decode.Refuse(key, "only one of sshKeyFile and knownHostsFile is set", hint)
	case r.PlainHTTP && (r.CAFile != "" || r.CertFile != ""):
		const hint = "remove plainHTTP, or remove caFile, certFile and keyFile"
		return decode.Refuse(key, "plainHTTP turns TLS off, so caFile and certFile have no effect", hint)
	default:
		return nil
	}
}

// dummyRepository makes a whole address of a host, or of a host with a path.
const dummyRepository = "/x"

// parseRefPrefix checks and normalizes a host with an optional path. The result ends in dummyRepository.
func parseRefPrefix(prefix string) (source.Ref, error) {
	return source.ParseRef("oci://" + prefix + dummyRepository)
}

// setMirrors does not quote a bad mirror, which may hold a password.
func setMirrors(target *[]string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		for _, item := range decode.Items(value) {
			var mirror string
			if err := decode.String(&mirror)(key, decode.Resolve(item)); err != nil {
				return err
			}
			mirror = strings.TrimPrefix(mirror, "https://")
			mirror = strings.TrimPrefix(mirror, "oci://")
			ref, err := parseRefPrefix(strings.TrimSuffix(mirror, "/"))
			if err != nil || ref.Tag != "" {
				const hint = "write the mirror like mirror.example.com:5000/cache; " +
					"for plainHTTP or credentials, give the mirror its own entry under registries"
				return decode.Refuse(item, "a mirror must be a host, with an optional port and path", hint)
			}
			*target = append(*target, strings.TrimSuffix(ref.Host+"/"+ref.Repository, dummyRepository))
		}
		return nil
	}
}
