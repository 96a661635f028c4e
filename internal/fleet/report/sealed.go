package report

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/status"
)

// MaxEvidenceBytes bounds the evidence for one channel, as JSON. Every report carries it again.
const MaxEvidenceBytes = 128 << 10

// maxUnpacked bounds what a site can make a reader unpack. It leaves room for the first failure, which is always sent.
const maxUnpacked = 2 * MaxEvidenceBytes

// SealedEvidence is a gzipped JSON list of Failure, encrypted to a channel's recipients.
type SealedEvidence struct {
	Channel string `json:"channel"`
	Data    []byte `json:"data"`
}

// Failure is a bundle's run with its evidence.
type Failure struct {
	Bundle string     `json:"bundle"`
	Run    status.Run `json:"run"`
}

// SealEvidence encrypts failures to the recipients of the channel at url.
func SealEvidence(url string, recipients []string, failures []Failure) (SealedEvidence, error) {
	data, err := Encrypt(recipients, func(out io.Writer) error {
		zipped := gzip.NewWriter(out)
		if err := json.NewEncoder(zipped).Encode(failures); err != nil {
			return err
		}
		return zipped.Close()
	})
	return SealedEvidence{Channel: url, Data: data}, err
}

// Open decrypts the evidence.
func (e SealedEvidence) Open(identities []age.Identity) (failures []Failure, _ error) {
	zipped, err := Decrypt(e.Data, identities)
	if err != nil {
		return nil, err
	}
	plain, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil || json.NewDecoder(io.LimitReader(plain, maxUnpacked)).Decode(&failures) != nil {
		return nil, errors.New("the evidence in the site's report is damaged or too large")
	}
	return failures, nil
}

// Encrypt returns what write writes, as an age file. It fails if there are no recipients.
func Encrypt(recipients []string, write func(io.Writer) error) ([]byte, error) {
	var parsed []age.Recipient
	for _, text := range recipients {
		recipient, err := age.ParseX25519Recipient(text)
		if err != nil {
			return nil, errors.New("one of the channel's recipients is not an age key that this tender knows")
		}
		parsed = append(parsed, recipient)
	}
	var sealed bytes.Buffer
	out, err := age.Encrypt(&sealed, parsed...)
	if err != nil {
		return nil, err
	}
	if err := write(out); err != nil {
		return nil, err
	}
	err = out.Close()
	return sealed.Bytes(), err
}

// Decrypt returns the content of an age file.
func Decrypt(sealed []byte, identities []age.Identity) ([]byte, error) {
	plain, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	if _, isForOthers := errors.AsType[*age.NoIdentityMatchError](err); isForOthers {
		return nil, problem.WithHint(errors.New("the site has not encrypted it to the key in --identity"),
			"pass the private key of one of the channel's recipients; `tender channel show` lists them")
	}
	var content []byte
	if err == nil {
		content, err = io.ReadAll(plain)
	}
	if err != nil {
		return nil, fmt.Errorf("the encrypted data is damaged: %w", err)
	}
	return content, nil
}
