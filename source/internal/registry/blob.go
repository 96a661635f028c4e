package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/problem"
)

// SmallBlob fetches a blob into memory and checks its digest.
func (r *Repository) SmallBlob(ctx context.Context, digest string) ([]byte, error) {
	data, header, err := r.document(ctx, r.url("blobs", digest), nil)
	switch {
	case err != nil:
		return nil, err
	case Digest(data) == digest:
		return data, nil
	case isWebPage(header):
		return nil, r.notARegistry("a blob")
	default:
		return nil, r.mismatch("blob", digest)
	}
}

// Download fills file with a blob, going on from what the file already holds,
// and checks all of it against the digest. progress gets the bytes held so far.
func (r *Repository) Download(ctx context.Context, blob Descriptor, file *os.File, progress func(int64)) error {
	d := &download{repository: r, blob: blob, file: file, progress: progress}
	var err error
	if d.have, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	leftovers := d.have > 0
	err = d.run(ctx)
	if leftovers && problem.Is(err, problem.DigestMismatch) {
		// The bytes from before may be the damaged ones; they are gone now.
		err = d.run(ctx)
	}
	return err
}

type download struct {
	repository *Repository
	blob       Descriptor
	file       *os.File
	progress   func(int64)
	have       int64
	webPage    bool
}

func (d *download) run(ctx context.Context) error {
	for best, tries := d.have, 0; d.have < d.blob.Size; tries++ {
		cut, err := d.more(ctx)
		if err != nil {
			return err
		}
		if cut == nil {
			break
		}
		if d.have > best {
			best, tries = d.have, 0
		}
		if err := d.repository.afterCut(ctx, cut, tries); err != nil {
			return err
		}
	}
	return d.verify()
}

// more makes one request. cut is set if the body broke off.
func (d *download) more(ctx context.Context) (cut, err error) {
	header := http.Header{}
	if d.have > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.have))
	}
	resp, err := d.repository.request(ctx, http.MethodGet, d.repository.url("blobs", d.blob.Digest), header)
	if status := statusOf(err); d.have > 0 && (status == http.StatusBadRequest || status == http.StatusRequestedRangeNotSatisfiable) {
		return err, d.restart()
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	d.webPage = isWebPage(resp.Header)
	partial := resp.StatusCode == http.StatusPartialContent
	if partial && !strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.have)) {
		return errors.New("the registry sent another range than it was asked for"), d.restart()
	}
	if !partial {
		if err := d.restart(); err != nil {
			return nil, err
		}
	}
	// One byte more than expected is enough to fail the digest.
	_, err = io.Copy(d, io.LimitReader(resp.Body, d.blob.Size-d.have+1))
	if _, disk := errors.AsType[*fs.PathError](err); disk {
		return nil, err
	}
	if err == nil && d.have < d.blob.Size && !d.webPage && (partial || resp.ContentLength < 0) {
		err = io.ErrUnexpectedEOF
	}
	return err, nil
}

func (d *download) Write(p []byte) (int, error) {
	n, err := d.file.WriteAt(p, d.have)
	d.have += int64(n)
	d.progress(d.have)
	return n, err
}

func (d *download) restart() error {
	d.have = 0
	return d.file.Truncate(0)
}

func (d *download) verify() error {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(d.file, 0, d.have)); err != nil {
		return err
	}
	if d.have == d.blob.Size && fmt.Sprintf("sha256:%x", hash.Sum(nil)) == d.blob.Digest {
		return nil
	}
	if err := d.restart(); err != nil {
		return err
	}
	if d.webPage {
		return d.repository.notARegistry("a layer")
	}
	return d.repository.mismatch("layer", d.blob.Digest)
}

// afterCut waits before a broken body is asked for again, or returns why it is not.
func (r *Repository) afterCut(ctx context.Context, cause error, try int) error {
	r.host.wire.reset()
	if _, stalled := errors.AsType[stallError](cause); stalled || try >= retries {
		return r.Explain(cause)
	}
	select {
	case <-time.After(backoff(firstWait, r.host.patience/(retries+1), try, nil)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isWebPage(header http.Header) bool {
	return strings.HasPrefix(header.Get("Content-Type"), "text/html")
}
