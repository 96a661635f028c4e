package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/hardware"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/decode"
)

// FromSerial is the value of siteFrom that names a site after its machine's serial number.
const FromSerial = "serial"

// nameInImage stands for the name that a machine will find when it boots from a disk image.
const nameInImage = "unnamed"

// NameSource says where a site finds its name, if the config does not have the name itself.
type NameSource struct {
	// From is FromSerial, the path of a file, or "".
	From   string
	Prefix string
}

// File returns the path of the file with the name, or "".
func (s NameSource) File() string {
	if s.From == FromSerial {
		return ""
	}
	return s.From
}

// parseNameSource reads the keys siteFrom and sitePrefix.
func (p *siteParser) parseNameSource() error {
	source := &p.config.NameSource
	switch {
	case p.from == nil && p.prefix != nil:
		return decode.Refuse(p.prefix, "sitePrefix works only with siteFrom", "add siteFrom, or remove sitePrefix")
	case p.from == nil:
		return nil
	case p.name != nil:
		return decode.Refuse(p.from, "the config has both site and siteFrom", "remove one of the two")
	case p.prefix != nil:
		if err := setSiteName(&source.Prefix)("sitePrefix", p.prefix); err != nil {
			return err
		}
	}
	if p.from.Value == FromSerial {
		source.From = FromSerial
		return nil
	}
	return p.files.path(&source.From)("siteFrom", p.from)
}

// readName returns the name that the source gives on this machine.
func (s NameSource) readName(files *fileReader, where *yaml.Node) (string, error) {
	switch {
	case files.isForImage:
		return s.Prefix + nameInImage, nil
	case s.From == FromSerial:
		serial, err := hardware.This().Serial()
		if errors.Is(err, fs.ErrPermission) {
			return "", decode.Refuse(where, err.Error(), "run this command with sudo")
		}
		if name := s.Prefix + nameOfSerial(serial); err == nil && IsSiteName(name) {
			return name, nil
		} else if err == nil {
			err = errors.New("the machine's serial number is too long for a name")
		}
		return "", decode.Refuse(where, "cannot name the site: "+err.Error(),
			"name this site with `tender install --site NAME`, or set site in place of siteFrom in the config")
	}
	raw, err := files.read(s.From)
	if err != nil {
		return "", decode.Refuse(where, "cannot read the site's name from "+s.From+": "+withoutPath(err),
			"write the name to that file; to prepare a disk image without it, run `tender install --no-start`")
	}
	data, bad := text.Decode(raw)
	name := strings.TrimSpace(string(data))
	if bad != nil || !IsSiteName(name) || !IsSiteName(s.Prefix+name) {
		return "", decode.Refuse(where, fmt.Sprintf("%s does not contain a site's name", s.From),
			"write one line with "+siteRule)
	}
	return s.Prefix + name, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameOfSerial returns a name that can also be a part of an object's name.
func nameOfSerial(serial string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(serial), "-"), "-")
}
