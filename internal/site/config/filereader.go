package config

import (
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
)

// fileReader finds and reads the files that one config names. A channel's text is parsed without one,
// so a channel can name no file on the machine.
type fileReader struct {
	configFile string
	// dir is the config's folder, where relative paths start.
	dir    string
	stamps map[string]string
	// cache lets the defaults be parsed again for a channel's entry, with the files as they were at Load.
	cache map[string]readResult
	// isForImage is Draft.IsForImage.
	isForImage bool
}

type readResult struct {
	data []byte
	err  error
}

func newFileReader(configFile string) (*fileReader, error) {
	dir, err := filepath.Abs(filepath.Dir(configFile))
	if err != nil {
		return nil, &Error{Where: configFile, Message: err.Error()}
	}
	return &fileReader{
		configFile: configFile, dir: dir, stamps: map[string]string{}, cache: map[string]readResult{},
	}, nil
}

// read reads each file once. It takes the stamp first, so that an edit during the read is noticed later.
func (r *fileReader) read(path string) ([]byte, error) {
	result, isCached := r.cache[path]
	if !isCached {
		r.stampOnce(path)
		result.data, result.err = os.ReadFile(path)
		r.cache[path] = result
	}
	return result.data, result.err
}

func (r *fileReader) stampOnce(path string) {
	if _, isStamped := r.stamps[path]; !isStamped {
		r.stamps[path] = stamp(path)
	}
}

// position returns the "file:line" of a node of the config.
func (r *fileReader) position(node *yaml.Node) string { return position(r.configFile, node.Line) }

// absolute resolves a path that names a systemd credential, starts with ~/, or is relative to the config.
func (r *fileReader) absolute(path string) string {
	// The variable may also be written as ${CREDENTIALS_DIRECTORY}.
	withoutBraces := strings.NewReplacer("{", "", "}", "").Replace(path)
	if name, ok := strings.CutPrefix(withoutBraces, CredentialPrefix); ok {
		return credentialPath(name)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.dir, path)
}

// path sets an absolute path.
func (r *fileReader) path(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		*target = r.absolute(value)
		return ""
	})
}

// pathOrOff sets an absolute path, or "" for off.
func (r *fileReader) pathOrOff(target *string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if value.Value == "off" {
			*target = ""
			return nil
		}
		return r.path(target)(key, value)
	}
}

// list sets a list of files. It refuses a key that was pasted in place of its path, which errors would quote.
func (r *fileReader) list(target *[]File) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*target = nil
		for _, item := range decode.Items(value) {
			item = decode.Resolve(item)
			if strings.Contains(item.Value, "-----BEGIN") || strings.Contains(item.Value, "AGE-SECRET-KEY-") {
				const hint = "save the key in a file, and give the path of that file"
				return decode.Refuse(item, key+" contains the text of a key, but must be the path of a file", hint)
			}
			file := File{Where: r.position(item), key: key}
			if err := r.path(&file.Path)(key, item); err != nil {
				return err
			}
			*target = append(*target, file)
		}
		return nil
	}
}
