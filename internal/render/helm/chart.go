package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/fluxcd/pkg/sourceignore"
	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
)

// ChartFile marks a folder as a chart.
const ChartFile = "Chart.yaml"

// Chart is a chart's files, by their paths in the chart.
type Chart map[string][]byte

// Below returns the chart that is in one of the folders of files.
func Below(files map[string][]byte, dir string) Chart {
	dir = path.Clean(dir)
	chart := Chart{}
	for name, content := range files {
		if inner, isInside := strings.CutPrefix(name, dir+"/"); isInside || dir == "." {
			chart[inner] = content
		}
	}
	return chart
}

// MaxUnpackedBytes is Helm's own limit for a chart.
const MaxUnpackedBytes = 100 << 20

// Unpack reads what `helm package` wrote.
func Unpack(archive []byte) (Chart, error) {
	zip, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	chart := Chart{}
	entries := tar.NewReader(zip)
	var size int64
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// gzip checks its checksum only at the end, and a tar that was cut between two files looks whole.
			_, err = io.Copy(io.Discard, io.LimitReader(zip, MaxUnpackedBytes))
			return chart, err
		}
		if err != nil {
			return nil, err
		}
		if size += 512 + min(header.Size, MaxUnpackedBytes); size > MaxUnpackedBytes {
			return nil, fmt.Errorf("the chart is larger than %d MiB when unpacked", MaxUnpackedBytes>>20)
		}
		if !filepath.IsLocal(header.Name) {
			return nil, fmt.Errorf("the path %.100q leads outside the chart", header.Name)
		}
		if _, name, inside := strings.Cut(path.Clean(header.Name), "/"); inside && header.Typeflag == tar.TypeReg {
			if chart[name], err = io.ReadAll(entries); err != nil {
				return nil, err
			}
		}
	}
}

// WithoutIgnored returns the chart without the files that Helm ignores when it loads a folder.
func (c Chart) WithoutIgnored() Chart {
	rules, _ := text.Decode(c[".helmignore"]) // the intact lines of a damaged file still apply
	patterns := sourceignore.ReadPatterns(strings.NewReader("/templates/.?*\n"+string(rules)), nil)
	matcher := sourceignore.NewMatcher(patterns)
	kept := maps.Clone(c)
	maps.DeleteFunc(kept, func(name string, _ []byte) bool { return matcher.Match(strings.Split(name, "/"), false) })
	return kept
}

// SetVersionMetadata replaces what follows the "+" in the chart's version, and drops a leading "v".
func (c Chart) SetVersionMetadata(metadata string) error {
	var fields map[string]yaml.Node
	if err := yaml.Unmarshal(c[ChartFile], &fields); err != nil {
		return err
	}
	version, err := semver.NewVersion(fields["version"].Value)
	if err != nil {
		return err
	}
	changed, err := version.SetMetadata(metadata)
	if err != nil {
		return err
	}
	fields["version"] = yaml.Node{Kind: yaml.ScalarNode, Value: changed.String()}
	c[ChartFile], err = yaml.Marshal(fields)
	return err
}

// stageTemplate is rendered before all others, since Helm begins with the deepest path.
var stageTemplate = "templates/" + strings.Repeat("z/", 32) + "stage.yaml"

// withStage returns the chart with a template that sets .Release, which all templates share.
// `helm template` has no flag for the revision.
func (c Chart) withStage(stage Stage) Chart {
	const template = `{{- $_ := set .Release "Revision" %d }}` +
		`{{- $_ := set .Release "IsUpgrade" %t }}{{- $_ := set .Release "IsInstall" %t }}`
	staged := maps.Clone(c)
	staged[stageTemplate] = fmt.Appendf(nil, template, stage.Revision, stage.IsUpgrade, !stage.IsUpgrade)
	return staged
}

// Pack is the reverse of Unpack. It compresses, since Helm limits the size of each file in a chart.
func (c Chart) Pack() ([]byte, error) {
	var archive bytes.Buffer
	err := c.pack(&archive, gzip.DefaultCompression)
	return archive.Bytes(), err
}

func (c Chart) pack(out io.Writer, level int) error {
	zip, _ := gzip.NewWriterLevel(out, level) // the level is valid
	archive := tar.NewWriter(zip)
	for _, name := range slices.Sorted(maps.Keys(c)) {
		header := &tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(c[name]))}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(c[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zip.Close())
}

// each calls fn for every file, and for those of packed subcharts.
func (c Chart) each(fn func(name string, content []byte)) {
	for name, content := range c {
		fn(name, content)
		if IsPackedSubchart(name) {
			inner, _ := Unpack(content) // Helm reports a broken archive
			inner.each(fn)
		}
	}
}

// IsPackedSubchart reports whether a chart's file is the archive of a subchart.
func IsPackedSubchart(name string) bool {
	return path.Ext(name) == ".tgz" && path.Base(path.Dir(name)) == "charts"
}
