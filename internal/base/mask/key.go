package mask

import "regexp"

// privateKey matches a key in PEM or OpenPGP format, even if it is cut off, and an age key.
var privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY.*?(-----END [A-Z0-9 ]*-----|$)` +
	`|AGE-SECRET-KEY-[A-Z0-9-]+`)

// PrivateKeys hides the private keys in a text, such as one that was passed where a file's name belongs.
func PrivateKeys(text string) string { return privateKey.ReplaceAllString(text, "(a private key)") }
