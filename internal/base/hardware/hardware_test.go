package hardware

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlaceholders(t *testing.T) {
	for _, serial := range []string{
		"", " ", "0", "0000000000", "00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF",
		"To be filled by O.E.M.", "To Be Filled By O.E.M.", "Default string", "System Serial Number", "Not Specified",
		"Not Applicable", "None", "N/A", "O.E.M.", "123456789", "0123456789", "1234567890", "XXXXXXXX", "........",
		"Type1ProductConfigId Serial", "03000200-0400-0500-0006-000700080009", "0000000000000001",
	} {
		assert.True(t, IsPlaceholder(serial), serial)
	}
	for _, serial := range []string{"8CC0421XYZ", "PF2ABC12", "10000000a3b2c1d0", "VMware-56 4d 1a 2b", "0421"} {
		assert.False(t, IsPlaceholder(serial), serial)
	}
}

func machineWith(files map[string]string) Machine {
	root := fstest.MapFS{}
	for name, content := range files {
		root[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return Machine{root}
}

func TestSerial(t *testing.T) {
	product, board, tree := serialFiles[0], serialFiles[1], serialFiles[2]
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"the product's comes first": {map[string]string{product: "PF2ABC12\n", board: "B7781\n"}, "PF2ABC12"},
		"then the board's":          {map[string]string{product: "Default string\n", board: "B7781\n"}, "B7781"},
		"a device tree":             {map[string]string{tree: "10000000a3b2c1d0\x00"}, "10000000a3b2c1d0"},
		"the CPU's":                 {map[string]string{cpuInfo: "Model : Pi\nSerial\t: a3b2c1d0\n"}, "a3b2c1d0"},
		"only placeholders":         {map[string]string{product: "0\n", board: "None\n"}, ""},
		"none":                      {map[string]string{cpuInfo: "processor: 0\n"}, ""},
		"an unreadable file":        {map[string]string{product + "/folder": "", board: "B7781\n"}, ""},
	} {
		serial, err := machineWith(test.files).Serial()
		assert.Equal(t, test.want, serial, name)
		assert.Equal(t, test.want == "", err != nil, name)
	}
}

func TestFingerprint(t *testing.T) {
	virtual := func(uuid string) string {
		return machineWith(map[string]string{serialFiles[0]: "Not Specified", uuidFile: uuid}).Fingerprint()
	}
	require.Empty(t, virtual("00000000-0000-0000-0000-000000000000"))
	const start = "4c4c4544-0042-3510-8052-b4c04f4d373"
	require.NotEqual(t, virtual(start+"2"), virtual(start+"3"))
}

func TestAnUnreadableSerialNumberGivesNoOtherFingerprint(t *testing.T) {
	files := map[string]string{serialFiles[0] + "/folder": "", uuidFile: "4c4c4544-0042-3510-8052-b4c04f4d3732"}
	require.Empty(t, machineWith(files).Fingerprint())
}
