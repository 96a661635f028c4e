package render

import (
	"bufio"
	"context"
	"encoding/gob"
	"io"

	"github.com/tender-edge/tender/apply"
)

// The parent and the render process exchange gob messages. gob buffers a whole message, so each file
// and each manifest is a message of its own: one large message would double the daemon's peak memory.

// requestHeader is followed by one bundleFile for each file.
type requestHeader struct {
	Request   request
	FileCount int
}

type bundleFile struct {
	Name    string
	Content []byte
}

// replyHeader is followed by one apply.Manifest for each manifest.
type replyHeader struct {
	Reply         reply
	ManifestCount int
}

// serve is the whole life of a render process: it reads one request, and writes a reply for each site.
func serve(in io.Reader, out io.Writer) error {
	req, err := readRequest(gob.NewDecoder(in))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	encoder := gob.NewEncoder(buffered)
	return renderSites(context.Background(), req, func(_ int, r reply) error {
		if err := writeReply(encoder, r); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

func writeRequest(encoder *gob.Encoder, req request) error {
	header := requestHeader{Request: req, FileCount: len(req.Files)}
	header.Request.Files = nil
	if err := encoder.Encode(header); err != nil {
		return err
	}
	for name, content := range req.Files {
		if err := encoder.Encode(bundleFile{Name: name, Content: content}); err != nil {
			return err
		}
	}
	return nil
}

func readRequest(decoder *gob.Decoder) (request, error) {
	var header requestHeader
	if err := decoder.Decode(&header); err != nil {
		return request{}, err
	}
	header.Request.Files = map[string][]byte{}
	for range header.FileCount {
		// gob does not send an empty slice, and nil content would stand for a file that does not exist.
		file := bundleFile{Content: []byte{}}
		if err := decoder.Decode(&file); err != nil {
			return request{}, err
		}
		header.Request.Files[file.Name] = file.Content
	}
	return header.Request, nil
}

func writeReply(encoder *gob.Encoder, r reply) error {
	header := replyHeader{Reply: r, ManifestCount: len(r.Manifests)}
	header.Reply.Manifests = nil
	if err := encoder.Encode(header); err != nil {
		return err
	}
	for _, manifest := range r.Manifests {
		if err := encoder.Encode(manifest); err != nil {
			return err
		}
	}
	return nil
}

// readReply returns an error for a reply that is cut short, because its missing objects would be pruned.
func readReply(decoder *gob.Decoder) (reply, error) {
	var header replyHeader
	if err := decoder.Decode(&header); err != nil {
		return reply{}, err
	}
	for range header.ManifestCount {
		var manifest apply.Manifest
		if err := decoder.Decode(&manifest); err != nil {
			return reply{}, err
		}
		header.Reply.Manifests = append(header.Reply.Manifests, manifest)
	}
	return header.Reply, nil
}
