package config

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/render/decode"
)

const (
	// minRate, in bytes a second, is above the rate at which a download counts as stalled.
	// It also catches a forgotten unit.
	minRate = 500
	// minMemory, in bytes, is what Helm needs to start.
	minMemory = 32e6
)

var (
	// ratePattern has no bare "b", which some people write for bits and others for bytes.
	ratePattern = regexp.MustCompile(`^([0-9]{1,12}(?:\.[0-9]+)?) ?([kKMG]i?)?(?:(B|bit)(?:/s)?|(bps))?$`)
	sizePattern = regexp.MustCompile(`^([0-9]{1,6}) ?([MG]i?)B?$`)
	multipliers = map[string]float64{"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "KI": 1 << 10, "MI": 1 << 20, "GI": 1 << 30}
)

// setRateLimit sets bytes a second, or 0 for off.
func setRateLimit(target *int64) decode.Setter {
	return decode.Scalar(func(value string) string {
		limit, isValid := parseRateLimit(value)
		*target = limit
		if !isValid {
			return "a rate such as 50kB/s, 1MiB/s or 256kbit/s (the minimum is 500B/s), or off"
		}
		return ""
	})
}

func parseRateLimit(value string) (limit int64, isValid bool) {
	limit = parseRate(value)
	return limit, limit >= minRate || value == "0" || strings.EqualFold(value, "off")
}

// parseRate returns bytes a second, or 0 if value is not a rate.
func parseRate(value string) int64 {
	parts := ratePattern.FindStringSubmatch(value)
	if parts == nil {
		return 0
	}
	rate, _ := strconv.ParseFloat(parts[1], 64) // the pattern allows only a number
	rate *= multipliers[strings.ToUpper(parts[2])]
	if parts[3] == "bit" || parts[4] == "bps" {
		rate /= 8
	}
	return int64(min(rate, 1e12))
}

func setMemorySize(target *int64) decode.Setter {
	return decode.Scalar(func(value string) string {
		*target = parseSize(value)
		if *target < minMemory {
			return "a size such as 512MiB or 1GiB (the minimum is 32MiB)"
		}
		return ""
	})
}

// parseSize returns bytes, or 0 if value is not a size.
func parseSize(value string) int64 {
	parts := sizePattern.FindStringSubmatch(value)
	if parts == nil {
		return 0
	}
	number, _ := strconv.ParseInt(parts[1], 10, 64) // the pattern allows only a number
	return number * int64(multipliers[strings.ToUpper(parts[2])])
}
