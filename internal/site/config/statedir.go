package config

import (
	"os"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

// setStateDir refuses variables, since commands must find the daemon while a variable file is broken.
func setStateDir(target *string, files *fileReader) decode.Setter {
	return decode.Scalar(func(value string) string {
		if variables.In(value) {
			return "a path with no variable in it"
		}
		*target = files.absolute(value)
		return ""
	})
}

var stateDirLine = regexp.MustCompile(`(?m)^stateDir\s*:.*$`)

// StateDir finds the state folder in a config that Load refuses, so that a command can still reach a running daemon.
// It returns the default if the file names none or cannot be read.
func StateDir(file string) string {
	raw, _ := os.ReadFile(file)
	data, _ := text.Decode(raw)
	var found struct {
		StateDir string `yaml:"stateDir"`
	}
	if yaml.Unmarshal(data, &found) != nil {
		_ = yaml.Unmarshal(stateDirLine.Find(data), &found)
	}
	files, err := newFileReader(file)
	if err != nil || found.StateDir == "" {
		return DefaultStateDir
	}
	return files.absolute(found.StateDir)
}
