package main

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/tender-edge/tender/internal/base/version"
)

// program is outside /usr, so that the host's /usr can be mounted for its helm and git.
const program = "opt/tender/tender"

// writeImage writes an OCI layout as a tar, with one index for all architectures of Linux.
func (r *release) writeImage(chosen []platform, common files) error {
	layout := files{"oci-layout": []byte(`{"imageLayoutVersion":"1.0.0"}`)}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, p := range chosen {
		if !p.isLinux() {
			continue
		}
		content := files{
			"etc/ssl/certs/ca-certificates.crt": roots(),
			"opt/tender/LICENSE":                common["LICENSE"],
			"opt/tender/NOTICES":                common["NOTICES"],
		}
		if err := content.add(program, r.binary(p)); err != nil {
			return err
		}
		index.Manifests = append(index.Manifests, r.addImage(layout, p, r.tar(content)))
	}
	if len(index.Manifests) == 0 {
		return nil
	}
	top := layout.addBlob(types.OCIImageIndex, encode(index))
	top.Annotations = map[string]string{
		"io.containerd.image.name":          version.ImageRepository + ":" + r.tag,
		"org.opencontainers.image.ref.name": r.tag,
	}
	layout["index.json"] = encode(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{top},
	})
	return os.WriteFile(r.path("image.tar"), r.tar(layout), 0o644)
}

func (r *release) addImage(layout files, p platform, layer []byte) v1.Descriptor {
	config := v1.ConfigFile{
		OS: "linux", Architecture: p.goarch, Variant: p.variant, Created: v1.Time{Time: r.time},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{digest(layer)}},
		Config: v1.Config{
			Entrypoint: []string{"/" + program}, Cmd: []string{"run"},
			Env: []string{"PATH=/" + path.Dir(program) + ":/usr/local/bin:/usr/bin:/bin", "HOME=/root"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "tender",
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.source":   "https://" + module,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	}
	image := layout.addBlob(types.OCIManifestSchema1, encode(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: layout.addBlob(types.OCIConfigJSON, encode(config)),
		Layers: []v1.Descriptor{layout.addBlob(types.OCILayer, compress(layer))},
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
