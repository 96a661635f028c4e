package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
)

func rolloutFields(rollout *channel.Rollout) decode.Fields {
	return decode.Fields{
		"url":     setRevisionURL(&rollout.URL),
		"urgent":  decode.Bool(&rollout.Urgent),
		"sites":   setSiteNames(&rollout.Sites),
		"percent": setPercent(&rollout.Percent),
	}
}

func setRollout(target **channel.Rollout) decode.Setter {
	return func(key string, value *yaml.Node) error {
		rollout := &channel.Rollout{}
		if err := decode.Mapping(key, value, rolloutFields(rollout)); err != nil {
			return err
		}
		if rollout.URL == "" {
			const hint = `write the rollout like {url: "oci://registry.example.com/apps/pos:1.8.0", percent: 10}`
			return decode.Refuse(value, "the rollout has no url", hint)
		}
		*target = rollout
		return nil
	}
}

func setSiteNames(target *[]string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if err := decode.Strings(target)(key, value); err != nil {
			return err
		}
		for _, site := range *target {
			if !IsSiteName(site) {
				message := fmt.Sprintf("%.80q in %s is not a valid site name", site, key)
				return decode.Refuse(value, message, "write a list such as [shop-1, shop-2]; in a name, use "+siteRule)
			}
		}
		return nil
	}
}

func setPercent(target *float64) decode.Setter {
	return decode.Scalar(func(value string) (expected string) {
		*target, expected = ParsePercent(value)
		return expected
	})
}

// ParsePercent reads a rollout's percent. If value is no such percent, it returns what was expected.
func ParsePercent(value string) (percent float64, expected string) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "%")), 64)
	isInRange := percent >= 0 && percent <= 100 // false for NaN
	hasMoreDecimals := math.Abs(percent*100-math.Round(percent*100)) > 1e-6
	if err != nil || !isInRange || hasMoreDecimals {
		return 0, "a number from 0 to 100, with at most two decimal places"
	}
	return math.Abs(percent), "" // Abs turns -0 into 0
}
