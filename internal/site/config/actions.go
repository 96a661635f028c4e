package config

import (
	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
)

// setDisabledActions reads one verb, a list of verbs, or "all".
func setDisabledActions(target *[]channel.Verb) decode.Setter {
	choices := map[string][]channel.Verb{"all": channel.Verbs()}
	for _, verb := range channel.Verbs() {
		choices[string(verb)] = []channel.Verb{verb}
	}
	return func(key string, value *yaml.Node) error {
		for _, item := range decode.Items(value) {
			var verbs []channel.Verb
			if err := decode.OneOf(&verbs, choices)(key, item); err != nil {
				return err
			}
			*target = append(*target, verbs...)
		}
		return nil
	}
}
