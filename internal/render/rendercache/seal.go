package rendercache

import "bytes"

// Seal encrypts other data of the state folder with the key of the renders. format names the kind of data, and is
// authenticated. With an error the result is usable, but its key could not be written to the disk.
func (d *Dir) Seal(format string, plain []byte) ([]byte, error) {
	aead, err := d.sealingKey()
	return aead.Seal([]byte(format), nil, plain, []byte(format)), err
}

// Unseal decrypts what Seal has returned. It fails if the data is damaged, or its key is missing.
func (d *Dir) Unseal(format string, sealed []byte) (plain []byte, ok bool) {
	for _, aead := range d.allKeys() {
		plain, err := aead.Open(nil, nil, bytes.TrimPrefix(sealed, []byte(format)), []byte(format))
		if err == nil {
			return plain, true
		}
	}
	return nil, false
}
