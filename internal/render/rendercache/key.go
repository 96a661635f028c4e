package rendercache

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"os"
	"path/filepath"
	"sync"

	"github.com/tender-edge/tender/internal/base/disk"
)

const (
	keyFile = "seal.key"
	keySize = 32
)

// Dir is the render caches of one state folder, and the keys that encrypt them.
type Dir struct {
	stateDir string
	// credential is a key that the service manager holds, or nil.
	credential []byte

	mu sync.Mutex
	// localKey is the key that is kept in the state folder. It is used if there is no credential.
	localKey    []byte
	isKeyOnDisk bool
}

// NewDir does no I/O. With a credential, the state folder holds no key to the renders that are written from then on.
func NewDir(stateDir string, credential []byte) *Dir {
	return &Dir{stateDir: stateDir, credential: credential}
}

func newAEAD(secret []byte) cipher.AEAD {
	key := sha256.Sum256(secret)
	block, _ := aes.NewCipher(key[:])              // the size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return aead
}

// allKeys returns the keys that a file may be sealed with.
func (d *Dir) allKeys() (all []cipher.AEAD) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loadKey()
	for _, secret := range [][]byte{d.credential, d.localKey} {
		if secret != nil {
			all = append(all, newAEAD(secret))
		}
	}
	return all
}

// loadKey reads the key file. A key in memory wins, so that a lost file can be written again. d.mu must be held.
func (d *Dir) loadKey() {
	found, _ := os.ReadFile(filepath.Join(d.stateDir, keyFile)) // sealingKey replaces a missing file
	if d.localKey == nil && len(found) == keySize {
		d.localKey = found
	}
	d.isKeyOnDisk = d.localKey != nil && string(found) == string(d.localKey)
}

// sealingKey returns the key for new files. With an error the key is usable, but could not be written to the disk.
func (d *Dir) sealingKey() (cipher.AEAD, error) {
	if d.credential != nil {
		return newAEAD(d.credential), nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loadKey()
	if d.localKey == nil {
		d.localKey = make([]byte, keySize)
		_, _ = rand.Read(d.localKey) // it never fails
	}
	if d.isKeyOnDisk {
		return newAEAD(d.localKey), nil
	}
	return newAEAD(d.localKey), disk.Replace(filepath.Join(d.stateDir, keyFile), d.localKey, true)
}
