package registry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
)

// bulkSize is the size above which a layer gets a connection of its own.
const bulkSize = 64 << 10

// maxPortalPageBytes is larger than the page of any captive portal.
const maxPortalPageBytes = 256 << 10

// These limit how much of a download is lost in a power cut.
const (
	syncTime  = 5 * time.Second
	syncBytes = 1 << 20
)

// SmallBlob fetches a blob into memory and checks its digest.
func (r *Repository) SmallBlob(ctx context.Context, digest string) ([]byte, error) {
	if data := r.host.cache.get(digest); data != nil {
		return data, nil
	}
	data, header, err := r.getDocument(ctx, r.url("blobs", digest), nil)
	switch {
	case err != nil:
		return nil, err
	case Digest(data) == digest:
		r.host.cache.put(digest, data)
		return data, nil
	case isWebPage(header):
		return nil, r.notARegistry("the requested content")
	default:
		return nil, r.mismatch("blob", digest)
	}
}

// File is where a download goes. *os.File is one.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Seeker
	Truncate(size int64) error
	Sync() error
}

// Download fills file with a blob, resuming after what the file already holds,
// and checks all of it against the digest. progress gets the offset in the blob, which
// goes back if the registry sends it from the start.
func (r *Repository) Download(ctx context.Context, blob Descriptor, file File, progress func(int64)) error {
	d := &download{repository: r, blob: blob, file: file, progress: progress, synced: time.Now()}
	var err error
	if d.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if blob.Size > bulkSize {
		ctx = context.WithValue(ctx, bulkKey{}, true)
	}
	isResumed := d.size > 0
	progress(d.size)
	err = d.run(ctx)
	if isResumed && d.size == 0 && problem.Is(err, problem.DigestMismatch) {
		// The damage may have been in the bytes of the earlier download, which verify has discarded.
		err = d.run(ctx)
	}
	if err != nil {
		_ = file.Sync() // a failure only means that the next attempt downloads more
	}
	return err
}

type download struct {
	repository *Repository
	blob       Descriptor
	file       File
	progress   func(int64)
	// size is how much the file holds.
	size int64
	// offset is where the next bytes of the current response belong.
	offset int64
	// rangeRefusals counts the responses in a row that refuse a range.
	rangeRefusals int
	// rangeFailed has the next request go with no range. Only the next one does, since
	// the cause may have been an outage, and a bad link needs ranges to finish at all.
	rangeFailed bool
	// startedOver is set when the last answer began at the start, with part of the blob there.
	startedOver bool
	synced      time.Time
}

// run repeats the request with no backoff for as long as each response makes progress.
func (d *download) run(ctx context.Context) error {
	var lastProgress time.Time
	for tries := 0; d.size < d.blob.Size; tries++ {
		before := d.size
		retryable, err := d.requestRest(ctx)
		// A link that has just made progress gets one stall timeout to come back.
		dropped := IsNetworkError(err) && time.Since(lastProgress) < d.repository.host.stallTimeout
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case dropped:
			err = d.repository.sleep(ctx, maxRetries)
		case err != nil || retryable == nil:
		case d.size-before >= minProgressBytes:
			lastProgress = time.Now()
			tries = -1
			d.repository.host.base.reset()
		case d.startedOver:
			message := fmt.Sprintf("the connection to %s drops in the middle of a layer, "+
				"and the registry cannot resume the download", d.repository)
			err = problem.New(problem.SourceUnreachable, message).
				WithHint("use a registry, mirror or proxy that supports HTTP range requests")
		default:
			err = d.repository.waitToRetry(ctx, retryable, tries)
		}
		if err != nil {
			return err
		}
		if retryable == nil && !dropped {
			break
		}
	}
	return d.verify()
}

// requestRest makes one request for the rest of the blob. It returns a failure as retryable if another request
// may get further, and as err if not.
func (d *download) requestRest(ctx context.Context) (retryable, err error) {
	d.startedOver = false
	// With a content encoding, offsets would not count the bytes that the digest covers.
	header := http.Header{"Accept-Encoding": {"identity"}}
	ranged := d.size > 0 && d.rangeRefusals < 2 && !d.rangeFailed
	d.rangeFailed = false
	if ranged {
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.size))
	}
	resp, err := d.repository.request(ctx, http.MethodGet, d.repository.url("blobs", d.blob.Digest), header)
	if err != nil {
		return d.classifyRequestError(err, ranged)
	}
	defer resp.Body.Close()
	if retryable, err := d.seekToResponse(resp); retryable != nil || err != nil {
		return retryable, err
	}
	// One byte more than expected is enough to fail the digest.
	body := io.LimitReader(resp.Body, d.blob.Size-d.offset+1)
	buffered := &bytes.Buffer{}
	if resp.StatusCode != http.StatusPartialContent && resp.ContentLength < 0 {
		// With no Content-Length, a captive portal's page can only be told from the blob by ending early.
		if _, err = io.CopyN(buffered, body, min(d.blob.Size, maxPortalPageBytes)); errors.Is(err, io.EOF) {
			return nil, d.repository.notARegistry("a layer")
		}
	}
	d.startedOver = d.offset == 0 && d.size >= bulkSize
	if err == nil {
		_, err = io.Copy(d, io.MultiReader(buffered, body))
	} else if _, failed := buffered.WriteTo(d); failed != nil {
		err = failed
	}
	if _, isDiskError := errors.AsType[*fs.PathError](err); isDiskError {
		return nil, err
	}
	if d.size < d.blob.Size {
		return cmp.Or(err, io.ErrUnexpectedEOF), nil
	}
	return nil, nil
}

// classifyRequestError returns the error of a request as retryable if another request may do better.
func (d *download) classifyRequestError(cause error, ranged bool) (retryable, err error) {
	switch status := statusOf(cause); {
	case ranged && (status == http.StatusBadRequest || status == http.StatusRequestedRangeNotSatisfiable):
		d.rangeRefusals++ // one refusal proves nothing: storage also answers 400 to an expired link
		return cause, nil
	case isFromStorage(cause) && status/100 == 4:
		return cause, nil // the storage link may have expired, and the registry gives a new one
	case ranged && mayBeAboutRange(status) && d.repository.host.Pause() <= 0:
		d.rangeFailed = true
		return cause, nil
	default:
		return nil, cause
	}
}

// mayBeAboutRange reports whether a request with no range may succeed after this status.
func mayBeAboutRange(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusNetworkAuthenticationRequired:
		return false
	default:
		return status >= http.StatusBadRequest
	}
}

// seekToResponse sets the offset at which a response belongs. A response that cannot be the blob leaves the file alone.
func (d *download) seekToResponse(resp *http.Response) (retryable, err error) {
	d.offset = 0
	switch {
	case resp.StatusCode == http.StatusPartialContent:
		_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-", &d.offset)
		if err != nil || d.offset < 0 || d.offset > d.size {
			d.rangeRefusals++
			return errors.New("the registry sent a different byte range than tender asked for"), nil
		}
		d.rangeRefusals = 0
	case isWebPage(resp.Header) && resp.ContentLength != d.blob.Size:
		return nil, d.repository.notARegistry("a layer")
	case resp.ContentLength >= 0 && resp.ContentLength != d.blob.Size:
		return nil, d.repository.mismatch("layer", d.blob.Digest)
	}
	return nil, nil
}

func (d *download) Write(p []byte) (int, error) {
	n, err := d.file.WriteAt(p, d.offset)
	d.offset += int64(n)
	d.size = max(d.size, d.offset)
	crossedBoundary := (d.offset-int64(n))/syncBytes != d.offset/syncBytes
	if err == nil && (crossedBoundary || time.Since(d.synced) > syncTime) {
		err = d.file.Sync()
		d.synced = time.Now()
	}
	d.progress(d.offset)
	return n, err
}

func (d *download) verify() error {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(d.file, 0, d.size)); err != nil {
		return err
	}
	if d.size == d.blob.Size && fmt.Sprintf("sha256:%x", hash.Sum(nil)) == d.blob.Digest {
		return nil
	}
	d.size = 0
	if err := d.file.Truncate(0); err != nil {
		return err
	}
	return d.repository.mismatch("layer", d.blob.Digest)
}

func isWebPage(header http.Header) bool {
	return strings.HasPrefix(header.Get("Content-Type"), "text/html")
}
