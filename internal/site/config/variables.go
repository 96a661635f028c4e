package config

import (
	"fmt"

	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

// ParseVariables reads the content of a variable file. Its error is an *Error.
func ParseVariables(file string, raw []byte) (variables.Set, error) {
	set, bad := variables.Parse(raw)
	return set, inFile(decode.FromText(bad), file, configFormat)
}

// withSiteName adds the built-in variable site.name to a copy of values.
func withSiteName(values variables.Set, site string) variables.Set {
	return values.With(variables.Set{variables.SiteName: site})
}

// checkNameVariable refuses a variable called "name" that differs from the built-in site.name.
func checkNameVariable(where string, values variables.Set, site string) error {
	name, isSet := values[variables.SiteName]
	if !isSet || name == site {
		return nil
	}
	message := fmt.Sprintf(`a variable called "name" conflicts with site.name, which is the site's name, %q`, site)
	const hint = "rename the variable; or, to use its value as the site's name, write site: ${{ site.name }}"
	return &Error{where, message, hint}
}
