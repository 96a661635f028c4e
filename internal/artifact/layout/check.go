package layout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/watchdog"
)

// maxSignatureManifestBytes is larger than a manifest with the most signatures that a site reads.
const maxSignatureManifestBytes = 256 << 10

// Progress is told how many bytes are done.
type Progress func(done, total int64)

// Check verifies the digest of every blob and, unless the layout is Partial, that no entry lacks a blob.
func (l *Layout) Check(ctx context.Context, progress Progress) error {
	names, err := l.files.blobs()
	if err != nil {
		return err
	}
	var all []registry.Descriptor
	meter := Meter{Tell: progress}
	for _, name := range names {
		digest := "sha256:" + name
		if !ociname.IsDigest(digest) {
			continue // a stray file, such as a file manager's .DS_Store
		}
		content, err := l.Blob(digest)
		if err != nil {
			return err
		}
		all = append(all, registry.Descriptor{Digest: digest, Size: content.Size()})
		meter.Total += content.Size()
		_ = content.Close()
	}
	for _, blob := range all {
		if err := l.Copy(ctx, &meter, blob.Digest); err != nil {
			return err
		}
		if blob.Size > maxSignatureManifestBytes {
			continue
		}
		if manifest, _, err := l.Manifest(ctx, blob.Digest); err == nil && manifest.HasSignatures() {
			l.signatures = append(l.signatures, Entry{Descriptor: blob, Manifest: manifest})
		}
	}
	for _, e := range l.Entries {
		if err := l.checkComplete(ctx, e.Manifest, e.Title(), true); err != nil {
			return err
		}
	}
	return nil
}

// checkComplete lets an index lack manifests, which are those of other platforms.
func (l *Layout) checkComplete(ctx context.Context, m registry.Manifest, title string, top bool) error {
	for _, child := range m.Manifests {
		if inner, _, err := l.Manifest(ctx, child.Digest); err == nil && top {
			if err := l.checkComplete(ctx, inner, title, false); err != nil {
				return err
			}
		}
	}
	for _, blob := range m.Blobs() {
		if !l.Has(blob.Digest) && (!l.Partial || blob.Digest == m.Config.Digest || m.HasSignatures()) {
			// Not even a Partial layout leaves this blob out on purpose.
			return missingBlob(blob.Digest, title, false)
		}
	}
	return nil
}

// Copy writes a blob to out and verifies its digest. After an error, the bytes written must not be used.
func (l *Layout) Copy(ctx context.Context, out io.Writer, digest string) error {
	content, err := l.Blob(digest)
	if err != nil {
		return err
	}
	defer content.Close()
	hash := sha256.New()
	buffer := make([]byte, min(content.Size()+1, 256<<10))
	if _, err := io.CopyBuffer(io.MultiWriter(hash, out), contextReader{ctx, content}, buffer); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != digest {
		return altered(digest)
	}
	return nil
}

// contextReader ends a long read when its context does, and sends heartbeats to the watchdog meanwhile.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(buffer []byte) (int, error) {
	watchdog.Heartbeat(r.ctx)
	n, err := r.Reader.Read(buffer)
	return n, cmp.Or(context.Cause(r.ctx), err)
}

// Meter counts what is written to it.
type Meter struct {
	Done, Total int64
	Tell        Progress
}

func (m *Meter) Write(p []byte) (int, error) {
	m.Done += int64(len(p))
	m.Tell(m.Done, m.Total)
	return len(p), nil
}
