package helm

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Dependency is an entry of Chart.yaml or Chart.lock. An alias only renames it in the render, so it is not read.
type Dependency struct {
	Name       string `yaml:"name"`
	Version    string `yaml:"version"`
	Repository string `yaml:"repository"`
}

// Dependencies reads them as Helm does, for which requirements.yaml wins whatever the apiVersion.
func (c Chart) Dependencies() (declared, locked []Dependency, _ error) {
	for _, file := range []struct {
		name   string
		target *[]Dependency
	}{
		{ChartFile, &declared}, {"requirements.yaml", &declared},
		{"Chart.lock", &locked}, {"requirements.lock", &locked},
	} {
		var content struct{ Dependencies []Dependency }
		if err := yaml.Unmarshal(c[file.name], &content); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file.name, err)
		}
		if content.Dependencies != nil {
			*file.target = content.Dependencies
		}
	}
	return declared, locked, nil
}
