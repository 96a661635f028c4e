package report

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tender-edge/tender/internal/trust/cosign"
)

// MediaType is the type of the envelope's payload.
const MediaType = "application/vnd.tender.report+json"

// Sign returns the report in a signed DSSE envelope.
func (r Report) Sign(key crypto.Signer) ([]byte, error) {
	payload, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return cosign.SignEnvelope(MediaType, payload, key)
}

// Signed is a report with its envelope. It is not verified: anyone may have written it.
type Signed struct {
	Report
	cosign.Envelope
}

// maxItems bounds the memory for a report: a decoded item takes a hundred times the bytes of its shortest JSON.
// A bundle has about 40 items.
const maxItems = 50_000

// Open parses an envelope. It verifies nothing.
func Open(data []byte) (Signed, error) {
	envelope, isReport := cosign.Open(data, MediaType)
	s := Signed{Envelope: envelope}
	if bytes.Count(s.Payload, []byte(",")) > maxItems {
		return s, errors.New("the data stored under this site's name is too large to be a tender report")
	}
	err := json.Unmarshal(s.Payload, &s.Report)
	switch {
	case isReport && s.Format > format:
		return s, errors.New("the site's report has a newer format; upgrade tender on this machine to read it")
	case !isReport || err != nil || s.Format != format:
		return s, errors.New("the data stored under this site's name is not a tender report")
	default:
		return s, nil
	}
}

// maxTagLength is the limit of the OCI distribution spec.
const maxTagLength = 128

// Tag returns the registry tag under which a site reports.
func Tag(site string) string {
	if len(site) <= maxTagLength {
		return site
	}
	return fmt.Sprintf("%.95s-%.16x", site, sha256.Sum256([]byte(site)))
}
