// Package hardware reads what a machine's firmware says about the machine.
package hardware

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

// Machine is the root of a machine's file system.
type Machine struct{ Root fs.FS }

// This is the machine that the process runs on.
func This() Machine { return Machine{os.DirFS("/")} }

const (
	cpuInfo  = "proc/cpuinfo"
	uuidFile = "sys/class/dmi/id/product_uuid"
)

// serialFiles are in the order of preference. A container does not see the device tree, but
// on a Raspberry Pi the CPU's information has the same number.
var serialFiles = []string{
	"sys/class/dmi/id/product_serial", "sys/class/dmi/id/board_serial", "sys/firmware/devicetree/base/serial-number",
	cpuInfo,
}

var cpuSerial = regexp.MustCompile(`(?m)^Serial\s*:(.*)$`)

func (m Machine) read(file string) (string, error) {
	data, err := fs.ReadFile(m.Root, file)
	if file == cpuInfo {
		found := cpuSerial.FindSubmatch(data)
		if found == nil {
			return "", fs.ErrNotExist
		}
		data = found[1]
	}
	return strings.Trim(string(data), " \t\r\n\x00"), err
}

// Serial returns the machine's serial number. A file that cannot be read is an error, and is not
// passed over, because the next file would give the same machine another number.
func (m Machine) Serial() (string, error) {
	var first string
	for _, file := range serialFiles {
		value, err := m.read(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("cannot read the machine's serial number: %w", err)
		}
		if !IsPlaceholder(value) {
			return value, nil
		}
		first = cmp.Or(first, value)
	}
	if first == "" {
		return "", errors.New("the machine's firmware gives no serial number")
	}
	return "", fmt.Errorf("the machine's serial number is the placeholder %.60q, which many machines share", first)
}

// Fingerprint returns a text that differs between machines, or "" if the firmware gives nothing of the kind.
func (m Machine) Fingerprint() string {
	id, err := m.Serial()
	if _, isUnreadable := errors.AsType[*fs.PathError](err); isUnreadable {
		return "" // The UUID would make the same machine look like another.
	}
	if err != nil {
		id, _ = m.read(uuidFile) // a virtual machine often has only this
	}
	if IsPlaceholder(id) {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(id)))
}

var (
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)
	// placeholder matches what makers leave in the field, in lower case and with only its letters and digits.
	placeholder = regexp.MustCompile(`tobefilled|serial|default|notspecified|notapplicable|notavailable|notset|` +
		`notpresent|unknown|invalid|^(oem.*|none|null|empty|system.*|chassis.*|baseboard.*|standard|` +
		`0?12345(6(7(8(90?)?)?)?)?(abcdef?)?|0?9876543210?|03000200040005000006000700080009)$`)
)

// minLength is shorter than any serial number that is unique among a maker's machines.
const minLength = 4

// IsPlaceholder reports whether a serial number is one that many machines have.
func IsPlaceholder(serial string) bool {
	letters := notAlphanumeric.ReplaceAllString(strings.ToLower(serial), "")
	significant := strings.TrimLeft(letters, "0")
	return len(letters) < minLength || len(significant) < 2 || strings.Trim(letters, letters[:1]) == "" ||
		placeholder.MatchString(letters)
}
