package main

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/tender-edge/tender/internal/base/version"
)

var programInLayer = strings.TrimPrefix(version.ImageProgram, "/")

func (r *release) writePlainImage(chosen []platform, common files) error {
	return r.writeImage("image.tar", version.ImageRepository, onlyLinux(chosen), func(p platform) ([]files, error) {
		base, err := r.baseLayer(p, common)
		return []files{base}, err
	})
}

// baseLayer is the same in both images, so a node that has both stores it once.
func (r *release) baseLayer(p platform, common files) (files, error) {
	layer := files{
		"etc/ssl/certs/ca-certificates.crt": roots(),
		"opt/tender/LICENSE":                common["LICENSE"],
		"opt/tender/NOTICES":                common["NOTICES"],
	}
	return layer, layer.add(programInLayer, r.binary(p))
}

// writeImage writes an OCI layout as a tar, with one index for all the platforms.
func (r *release) writeImage(
	suffix, repository string, chosen []platform, layersOf func(platform) ([]files, error),
) error {
	if len(chosen) == 0 {
		return nil
	}
	layout := files{"oci-layout": []byte(`{"imageLayoutVersion":"1.0.0"}`)}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, p := range chosen {
		layers, err := layersOf(p)
		if err != nil {
			return err
		}
		index.Manifests = append(index.Manifests, r.addImage(layout, path.Base(repository), p, layers))
	}
	top := layout.addBlob(types.OCIImageIndex, encode(index))
	top.Annotations = map[string]string{
		"io.containerd.image.name":          repository + ":" + r.tag,
		"org.opencontainers.image.ref.name": r.tag,
	}
	layout["index.json"] = encode(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{top},
	})
	return os.WriteFile(r.path(suffix), r.tar(layout), 0o644)
}

func (r *release) addImage(layout files, title string, p platform, layers []files) v1.Descriptor {
	config := v1.ConfigFile{
		OS: "linux", Architecture: p.goarch, Variant: p.variant, Created: v1.Time{Time: r.time},
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{version.ImageProgram}, Cmd: []string{"run"},
			Env: []string{"PATH=" + path.Dir(version.ImageProgram) + ":/usr/local/bin:/usr/bin:/bin", "HOME=/root"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    title,
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.source":   "https://" + module,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	}
	var blobs []v1.Descriptor
	for _, content := range layers {
		layer := r.tar(content)
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digest(layer))
		blobs = append(blobs, layout.addBlob(types.OCILayer, compress(layer)))
	}
	image := layout.addBlob(types.OCIManifestSchema1, encode(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: layout.addBlob(types.OCIConfigJSON, encode(config)),
		Layers: blobs,
	}))
	image.Platform = config.Platform()
	return image
}

func (f files) addBlob(kind types.MediaType, content []byte) v1.Descriptor {
	hash := digest(content)
	f["blobs/sha256/"+hash.Hex] = content
	return v1.Descriptor{MediaType: kind, Digest: hash, Size: int64(len(content))}
}

func digest(content []byte) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(content))}
}

func encode[T v1.IndexManifest | v1.Manifest | v1.ConfigFile | sbom](value T) []byte {
	data, _ := json.MarshalIndent(value, "", "  ") // these types always encode
	return data
}

// roots returns Mozilla's CA certificates, as go.mod pins them. A PEM file cannot say that a root
// is trusted only up to a date, so such roots are left out.
func roots() (all []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}
