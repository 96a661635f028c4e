package config

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

// encryptedIn returns a node at or below node that has an encrypted value, or nil.
func encryptedIn(node *yaml.Node) *yaml.Node { return decode.Find(node, variables.IsEncrypted) }

// checkEncryptedValues refuses the encrypted values of a channel file that no site could use.
func (p channelFileParser) checkEncryptedValues(root *yaml.Node) error {
	root, bad := variables.Fill(root, nil) // an alias may bring a value to another place
	if bad != nil {
		return decode.FromText(bad)
	}
	err := decode.Pairs("the channel file", root, func(key, value *yaml.Node) error {
		if found := encryptedIn(value); found != nil && key.Value != "sites" {
			return decode.Refuse(found, "an encrypted value is under "+key.Value+", but only one site can read it",
				"move the value under sites, to the site that it was encrypted for")
		}
		isDamaged := func(text string) bool { return variables.IsEncrypted(text) && !variables.IsWellFormed(text) }
		if found := decode.Find(value, isDamaged); found != nil {
			return decode.Refuse(found, "the encrypted value is incomplete or damaged",
				"copy the whole line that `tender site encrypt` prints, with no line break in it")
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, site := range slices.Sorted(maps.Keys(p.document.Sites)) {
		if name := p.document.ComparedSecret(p.document.Rings, p.document.Sites[site]); name != "" {
			message := fmt.Sprintf("a selector or a ring compares the variable %s, which is encrypted for the site %s",
				name, site)
			return &Error{p.file, message, "choose sites with a variable that is not encrypted"}
		}
	}
	return nil
}
