package config

import (
	"os"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

var sitePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

const siteRule = "up to 253 letters, digits, dots, underscores and dashes, starting with a letter or a digit"

// IsSiteName reports whether a site can have the name. Such a name is safe to use as a file name.
func IsSiteName(name string) bool { return sitePattern.MatchString(name) }

func setSiteName(target *string) decode.Setter { return decode.Matching(target, sitePattern, siteRule) }

// siteParser reads the site's name and variables into a Config, before any key that may use them.
type siteParser struct {
	files  *fileReader
	config *Config
	// preview is nil unless the config is read for another site.
	preview *StandIn

	// These are the values of the keys site, siteFrom, sitePrefix and variableFiles, or nil.
	name, from, prefix, variableFiles *yaml.Node
}

// isNamed reports whether the site has a name other than the host name.
func (p *siteParser) isNamed() bool { return p.name != nil || p.from != nil || p.preview != nil }

// parse reads the name first, since a variable file's path may use it.
// A name that itself uses a variable is read last.
func (p *siteParser) parse(root *yaml.Node) error {
	c := p.config
	err := decode.Only("the config", root, decode.Fields{
		"variables":     decode.Variables(&c.values),
		"site":          decode.Node(&p.name),
		"siteFrom":      decode.Node(&p.from),
		"sitePrefix":    decode.Node(&p.prefix),
		"variableFiles": decode.Node(&p.variableFiles),
	})
	if err != nil {
		return err
	}
	if err := p.parseNameSource(); err != nil {
		return err
	}
	nameUsesVariables := p.name != nil && variables.In(p.name.Value)
	if !nameUsesVariables {
		if err := p.parseFixedName(); err != nil {
			return err
		}
	}
	if err := p.addVariables(); err != nil {
		return err
	}
	if nameUsesVariables {
		if err := setSiteName(&c.Site).Substituting(c.values)("site", p.name); err != nil {
			return err
		}
	}
	err = checkNameVariable(p.files.configFile, c.values, c.Site)
	delete(c.values, variables.SiteName)
	return err
}

func (p *siteParser) parseFixedName() (err error) {
	if p.preview != nil && p.preview.Name != "" {
		p.config.Site = p.preview.Name
		return nil
	}
	if p.name != nil {
		return setSiteName(&p.config.Site)("site", p.name)
	}
	if p.from != nil {
		p.config.Site, err = p.config.NameSource.readName(p.files, p.from)
		return err
	}
	host, err := os.Hostname()
	if err != nil || host == "" {
		return &decode.Error{Message: "this machine has no host name", Hint: "set site in the config"}
	}
	p.config.Site = host
	return nil
}

// addVariables adds the variables of the variable files, and then those of a preview.
func (p *siteParser) addVariables() error {
	if p.preview == nil || p.preview.KeepsFiles {
		if err := p.readVariableFiles(); err != nil {
			return err
		}
	}
	if p.preview != nil {
		p.config.values = p.config.values.With(p.preview.Values)
		p.config.EncryptedFiles = append(p.config.EncryptedFiles, p.preview.EncryptedFiles...)
	}
	return nil
}

func (p *siteParser) readVariableFiles() error {
	if p.variableFiles == nil {
		return nil
	}
	c := p.config
	values := c.values
	if c.Site != "" {
		values = c.OwnValues()
	}
	var files []File
	if err := p.files.list(&files).Substituting(values)("variableFiles", p.variableFiles); err != nil {
		return err
	}
	for _, file := range files {
		raw, err := p.files.read(file.Path)
		if err != nil {
			message := "cannot read the variable file " + file.Path + ": " + withoutPath(err)
			return &Error{file.Where, message, missingFileHint(file.Where)}
		}
		set, err := ParseVariables(file.Path, raw)
		if err != nil {
			return err
		}
		c.values = c.values.With(set)
		c.variableFiles = append(c.variableFiles, file.Path)
		if variables.IsSOPSFile(raw) {
			c.EncryptedFiles = append(c.EncryptedFiles, render.VariableFile{Path: file.Path, Content: raw})
		}
	}
	return nil
}
