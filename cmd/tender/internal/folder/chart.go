package folder

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/helm"
)

// gzipMagic starts each file that `helm package` writes, and no text.
var gzipMagic = []byte{0x1f, 0x8b}

// oneFile returns the bundle for the content of one file. A packaged chart gives its files, as `helm push` does.
func oneFile(source, name string, content []byte) (map[string][]byte, error) {
	if !bytes.HasPrefix(content, gzipMagic) {
		return map[string][]byte{name: content}, nil
	}
	chart, err := helm.Unpack(content)
	if err == nil && chart[helm.ChartFile] == nil {
		err = errors.New("the archive has no " + helm.ChartFile + " in its top folder")
	}
	if err != nil {
		return nil, problem.WithHint(fmt.Errorf("cannot read %s as a packaged Helm chart: %w", source, err),
			"use a file from `helm package` or `helm pull`; unpack any other archive, and give its folder")
	}
	// Helm applied .helmignore when it packed the chart. Applied again, it would also match in subcharts.
	delete(chart, ".helmignore")
	return chart, nil
}
