package prefetch

import "encoding/binary"

// programs has, by architecture, the program that each container runs. An image may have no shell and no program
// that just waits, so the DaemonSet brings its own: one system call that never returns, in a minimal ELF file.
var programs = map[string][]byte{
	"amd64": executable[uint64](62, 0, []byte{
		0xb8, 34, 0, 0, 0, // mov eax, 34 (pause)
		0x0f, 0x05, // syscall
		0xeb, 0xf7, // jmp to the start
	}),
	"arm64": executable[uint64](183, 0, words(
		0xd2800000, 0xd2800001, 0xd2800002, 0xd2800003, // mov x0 to x3, 0: no files, and no time limit
		0xd2800928, // mov x8, 73 (ppoll)
		0xd4000001, // svc 0
		0x17fffffa, // b to the start
	)),
	"arm": executable[uint32](40, 5<<24, words( // EABI 5
		0xe3a0701d, // mov r7, 29 (pause)
		0xef000000, // svc 0
		0xeafffffc, // b to the start
	)),
}

// SupportsArchitecture reports whether a prefetch DaemonSet can run on an architecture.
func SupportsArchitecture(architecture string) bool { return programs[architecture] != nil }

func words(all ...uint32) (code []byte) {
	for _, word := range all {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

// executable wraps code in an ELF file, all of which is one segment. Address is the machine's word.
func executable[Address uint32 | uint64](machine uint16, flags uint32, code []byte) (file []byte) {
	const (
		base       = 0x400000
		loadable   = 1 // PT_LOAD
		readAndRun = 5 // PF_R | PF_X
	)
	put := func(field any) { file, _ = binary.Append(file, binary.LittleEndian, field) } // Each has a fixed size.
	width := binary.Size(Address(0))
	header := 40 + 3*width
	segment := 8 + 6*width
	size := Address(header + segment + len(code))

	// The ELF header.
	put([16]byte{0x7f, 'E', 'L', 'F', byte(width / 4), 1, 1})
	put([]uint16{2, machine, 1, 0}) // an executable, of version 1
	put([]Address{Address(base + header + segment), Address(header), 0})
	put(flags)
	put([]uint16{uint16(header), uint16(segment), 1, 0, 0, 0})

	// The program header, whose fields are in another order on 64-bit machines.
	if width == 8 {
		put([]uint32{loadable, readAndRun})
		put([]Address{0, base, base, size, size, 0x10000})
	} else {
		put([]Address{loadable, 0, base, base, size, size, readAndRun, 0x10000})
	}
	return append(file, code...)
}
