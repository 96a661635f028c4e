package config

import (
	"slices"
	"strings"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
)

// maxRecipients keeps reports small. Each recipient adds about 100 bytes to everything that a site encrypts.
const maxRecipients = 20

// setRecipients never quotes a bad value, which may be a private key that was pasted by mistake.
func setRecipients(target *[]string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		for _, item := range decode.Items(value) {
			var recipient string
			if err := decode.String(&recipient)(key, item); err != nil {
				return err
			}
			recipient = strings.TrimSpace(recipient)
			if _, err := age.ParseX25519Recipient(recipient); err != nil {
				return decode.Refuse(item, "an item of recipients is not an age public key",
					"write the key that `age-keygen -y FILE` prints; it starts with age1, and is not the secret key")
			}
			if !slices.Contains(*target, recipient) {
				*target = append(*target, recipient)
			}
			if len(*target) > maxRecipients {
				return decode.Refuse(item, "the channel has more than 20 recipients", "let a team share one key")
			}
		}
		return nil
	}
}
