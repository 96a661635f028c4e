package config

import (
	"fmt"
	"log/slog"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/source"
)

// topLevelParser builds a Config from the top level of its file.
type topLevelParser struct {
	files  *fileReader
	config *Config

	// These keys can be used only once the whole top level is read, since they may come in any order.
	keys, rootKeys              []File
	keyList                     source.Ref
	defaults, bundles, channels *yaml.Node
}

func newTopLevelParser(files *fileReader) *topLevelParser {
	return &topLevelParser{files: files, config: &Config{
		StateDir:   DefaultStateDir,
		Registries: map[string]source.Registry{},
		Download:   Download{PostQuantum: true},
		stamps:     files.stamps,
	}}
}

// parseConfig reads the text of a config. preview is nil unless the config is read for another site.
func parseConfig(raw []byte, files *fileReader, preview *StandIn) (*Config, error) {
	p := newTopLevelParser(files)
	if err := p.parse(raw, preview); err != nil {
		return nil, inFile(err, files.configFile, configFormat)
	}
	for _, path := range p.config.Files() {
		files.stampOnce(path)
	}
	return p.config, nil
}

var (
	logLevels = map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
	}
	isJSONFormat = map[string]bool{"text": false, "json": true}
)

func (p *topLevelParser) fields() decode.Fields {
	c := p.config
	return decode.Fields{
		"site":             decode.Skip,
		"siteFrom":         decode.Skip,
		"sitePrefix":       decode.Skip,
		"variables":        decode.Skip,
		"variableFiles":    decode.Skip,
		"decryptionKeys":   p.files.list(&p.config.DecryptionKeys),
		"stateDir":         setStateDir(&c.StateDir, p.files),
		"kubeconfig":       p.files.path(&c.Kubeconfig),
		"clusters":         setClusters(&c.clusters, p.files),
		"keys":             p.files.list(&p.keys),
		"rootKeys":         p.files.list(&p.rootKeys),
		"keyList":          setTaggedRef(&p.keyList, keylist.DefaultTag),
		"channels":         decode.Node(&p.channels),
		"report":           setReport(&c.Report, p.files),
		"disabledActions":  setDisabledActions(&c.DisabledActions),
		"registries":       setRegistries(c, p.files),
		"download":         decode.Nested(downloadFields(&c.Download)),
		"logLevel":         decode.OneOf(&c.LogLevel, logLevels),
		"logFormat":        decode.OneOf(&c.LogJSON, isJSONFormat),
		"listen":           setListenAddress(&c.Listen),
		"importDir":        p.files.pathOrOff(&c.ImportDir),
		"containerdSocket": p.files.path(&c.ContainerdSocket),
		"defaults":         decode.Node(&p.defaults),
		"bundles":          decode.Node(&p.bundles),
	}
}

func (p *topLevelParser) parse(raw []byte, preview *StandIn) error {
	root, err := decode.Document(raw)
	if err != nil {
		return err
	}
	if root == nil {
		const hint = "list a public key file under keys, and what to run under bundles or channels"
		return &decode.Error{Message: "the config is empty", Hint: hint}
	}
	site := siteParser{files: p.files, config: p.config, preview: preview}
	if err := site.parse(root); err != nil {
		return err
	}
	// The placeholders in defaults and bundles are replaced later, with each bundle's own variables.
	fields := p.fields().
		Substituting(p.config.OwnValues(), "site", "variables", "variableFiles", "stateDir", "defaults", "bundles")
	if err := decode.Mapping("the config", root, fields); err != nil {
		return err
	}
	if err := p.parseChannels(); err != nil {
		return err
	}
	if err := p.parseBundles(); err != nil {
		return err
	}
	return p.complete(site.isNamed())
}

func (p *topLevelParser) bundleParser() bundleParser {
	base := defaultBundle()
	base.site = p.config.Site
	base.Variables = p.config.values
	base.EncryptedFiles = p.config.EncryptedFiles
	base.Keys = p.keys
	base.DecryptionKeys = p.config.DecryptionKeys
	base.usesKeyList = len(p.rootKeys) > 0
	return bundleParser{files: p.files, base: base, defaults: p.defaults, clusters: p.config.clusterSet()}
}

func (p *topLevelParser) parseChannels() error {
	if len(decode.Items(p.channels)) == 0 {
		return nil
	}
	if p.channels.Kind != yaml.SequenceNode {
		const hint = `start each channel with a dash, as in "- url: oci://…"`
		return decode.Refuse(p.channels, "channels must be a list", hint)
	}
	bundles := p.bundleParser()
	defaults, err := bundles.parse(nil, nil)
	if err != nil {
		return err
	}
	c := p.config
	for _, node := range p.channels.Content {
		channel, err := parseFollowedChannel(node, &defaults, c.Channels, p.files)
		if err != nil {
			return err
		}
		c.Channels = append(c.Channels, channel)
	}
	c.entries = &entryParser{bundles: bundles, patches: map[string]*yaml.Node{}}
	c.partialBundles = []Bundle{defaults}
	return nil
}

func (p *topLevelParser) parseBundles() error {
	nodes := decode.Items(p.bundles)
	if len(nodes) == 0 {
		// A mistake in the defaults is an error even if no bundle uses them.
		_, err := p.bundleParser().parse(nil, nil)
		return err
	}
	if p.bundles.Kind != yaml.SequenceNode {
		return decode.Refuse(p.bundles, "bundles must be a list", `start each bundle with a dash, as in "- name: pos"`)
	}
	lineOf := map[string]int{}
	for _, node := range nodes {
		name, err := p.addBundle(node)
		if err != nil {
			return err
		}
		if line, isTaken := lineOf[name]; isTaken {
			message := fmt.Sprintf("the bundle on line %d is also named %s", line, name)
			return decode.Refuse(node, message, "give each bundle a different name")
		}
		lineOf[name] = node.Line
	}
	return nil
}

// addBundle adds one item of bundles to the config.
// On a site with channels, an item with a name and no url is a patch for a channel's bundle of that name.
func (p *topLevelParser) addBundle(node *yaml.Node) (name string, err error) {
	c := p.config
	parser := p.bundleParser()
	b, err := parser.parse(node, nil)
	if err != nil {
		return "", err
	}
	b.where = p.files.position(node)
	if err := parser.clusters.assign(&b); err != nil {
		return "", err
	}
	if c.entries != nil && b.Name != "" && b.Ref.Host == "" {
		c.entries.patches[b.Name] = node
		c.partialBundles = append(c.partialBundles, b)
		return b.Name, nil
	}
	if err := b.complete(); err != nil {
		return "", err
	}
	b.Local = b.local()
	c.Bundles = append(c.Bundles, b)
	return b.Name, nil
}

// complete checks the rules that span several keys, and finds the key list.
func (p *topLevelParser) complete(isSiteNamed bool) error {
	c := p.config
	if !isSiteNamed && (len(c.Channels) > 0 || c.Report != nil) {
		const hint = "add a line such as site: shop-0421; " +
			"the host name is not used, because machines cloned from one disk image share it"
		return &decode.Error{Message: "site must be set when the config has channels or report", Hint: hint}
	}
	if err := c.Report.validate(c.Registries); err != nil {
		return err
	}
	var err error
	c.KeyList, err = newKeyList(p.keyList, p.rootKeys, c)
	if err != nil {
		return err
	}
	return checkDependencies(c.Bundles, len(c.Channels) > 0)
}
