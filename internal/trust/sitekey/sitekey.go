// Package sitekey keeps the keys that a site makes for itself: one signs its reports and
// its provenance, and one decrypts its values.
package sitekey

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/trust/keys"
)

const (
	privateName = "site.key"
	publicName  = "site.pub"
)

// PublicFile returns the path of the site's public key in a state folder.
func PublicFile(stateDir string) string { return filepath.Join(stateDir, publicName) }

// Key is the site key in a state folder. It is generated on first use.
type Key struct {
	dir string

	mu      sync.Mutex
	private *ecdsa.PrivateKey
	stored  bool
}

// In returns the Key of a state folder. It does not touch the disk.
func In(stateDir string) *Key { return &Key{dir: stateDir} }

// Signer always returns a key. An error means that the key is not on disk, and lasts only for this process.
func (k *Key) Signer() (crypto.Signer, error) { return k.get() }

// Sum returns an HMAC of text under the site's key. Unlike a plain hash, it does not let a short text be guessed.
func (k *Key) Sum(text string) string {
	private, _ := k.get()        // a key that is not on disk still works until the process ends
	secret, _ := private.Bytes() // the curve is a known one
	derived := sha256.Sum256(append([]byte("tender values\x00"), secret...))
	mac := hmac.New(sha256.New, derived[:])
	mac.Write([]byte(text))
	return fmt.Sprintf("hmac-sha256:%x", mac.Sum(nil))
}

func (k *Key) get() (*ecdsa.PrivateKey, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stored {
		return k.private, nil
	}
	file := filepath.Join(k.dir, privateName)
	found, err := read(file)
	k.private = cmp.Or(found, k.private)
	if k.private == nil {
		k.private, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // randomness never fails
	}
	if errors.Is(err, fs.ErrNotExist) {
		der, _ := x509.MarshalPKCS8PrivateKey(k.private) // the curve is a known one
		err = disk.Replace(file, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), true)
	}
	if err != nil {
		return k.private, fmt.Errorf("cannot read or save the site key: %w", err)
	}
	k.stored = true
	public := keys.EncodePublic(k.private.Public())
	if old, _ := os.ReadFile(PublicFile(k.dir)); !bytes.Equal(old, public) {
		_ = disk.Replace(PublicFile(k.dir), public, true) // only people read it, and the next start tries again
	}
	return k.private, nil
}

// read renames a damaged key and returns fs.ErrNotExist, so that a new key is stored. Any other error is returned
// as it is: a key that cannot be read at the moment must not be replaced.
func read(file string) (*ecdsa.PrivateKey, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	key, _ := keys.ParsePrivate(text, func() ([]byte, error) { return nil, nil })
	if private, ok := key.(*ecdsa.PrivateKey); ok {
		return private, nil
	}
	if err := os.Rename(file, file+".damaged"); err != nil {
		return nil, err
	}
	return nil, fs.ErrNotExist
}
