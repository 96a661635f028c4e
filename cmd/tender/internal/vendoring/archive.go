package vendoring

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// Limits on one chart with its subcharts. The size is also Helm's limit.
const (
	maxChartBytes = helm.MaxUnpackedBytes
	maxChartFiles = 50_000
	maxChartDepth = 16
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB, %d files or %d levels of subcharts",
	maxChartBytes>>20, maxChartFiles, maxChartDepth)

// metadata is what vendoring reads of a Chart.yaml.
type metadata struct {
	Name       string `yaml:"name"`
	Version    string `yaml:"version"`
	Deprecated bool   `yaml:"deprecated"`
}

func readMetadata(raw []byte) (metadata, error) {
	var m metadata
	if raw == nil {
		return m, errors.New("it has no " + helm.ChartFile)
	}
	if err := yaml.Unmarshal(raw, &m); err != nil {
		return m, fmt.Errorf("%s: %w", helm.ChartFile, err)
	}
	if !chartfolder.FileNamePart().MatchString(m.Name) || !chartfolder.FileNamePart().MatchString(m.Version) {
		return m, errors.New("its " + helm.ChartFile + " has no valid name and version")
	}
	return m, nil
}

// openArchive measures an archive before it unpacks it, so that one over the limits costs no memory.
func openArchive(archive []byte) (helm.Chart, metadata, error) {
	if err := (&budget{bytes: maxChartBytes, files: maxChartFiles}).spend(bytes.NewReader(archive), 0); err != nil {
		return nil, metadata{}, err
	}
	chart, err := helm.Unpack(archive)
	if err != nil {
		return nil, metadata{}, err
	}
	m, err := readMetadata(chart[helm.ChartFile])
	return chart, m, err
}

// budget is what a chart and its packed subcharts may still unpack to.
type budget struct{ bytes, files int64 }

func (b *budget) spend(archive io.Reader, depth int) error {
	zip, err := gzip.NewReader(archive)
	if err != nil {
		return errors.New("it is not a gzip archive")
	}
	// The limit is for extended headers, which the reader skips without a word.
	entries := tar.NewReader(io.LimitReader(zip, 2*maxChartBytes))
	hasChartFile := false
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := strings.ReplaceAll(header.Name, `\`, "/")
		if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
			return fmt.Errorf("its entry %.100q has a path outside the chart", header.Name)
		}
		// Helm ignores the name of the top folder, so a second Chart.yaml could hide behind the one that is checked.
		if _, inner, _ := strings.Cut(path.Clean(name), "/"); inner == helm.ChartFile {
			if hasChartFile {
				return errors.New("it has more than one " + helm.ChartFile + " at the top")
			}
			hasChartFile = true
		}
		if header.Size > b.bytes || b.files == 0 || depth > maxChartDepth {
			return errTooLarge
		}
		b.bytes -= max(header.Size, 0)
		b.files--
		if !helm.IsPackedSubchart(name) {
			continue
		}
		// Helm reports a subchart that is broken in another way, unless it ignores that file.
		if err := b.spend(entries, depth+1); errors.Is(err, errTooLarge) {
			return err
		}
	}
}

func invalidChart(origin string, cause error) error {
	return problem.New(problem.InvalidArtifact, fmt.Sprintf("%s is not a usable Helm chart: %v", origin, cause)).
		WithHint("check the chart's name and URL, or choose another version")
}
