package facts

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/fleet/report"
)

// machine is what the process can see of its machine, with no privilege and no request.
type machine struct {
	hostname, boot string
	// os is empty in a container, whose files describe its image.
	os                   string
	diskFree, memoryFree *int64
}

func readMachine(stateDir string) machine {
	m := machine{boot: clock.Read().Boot, memoryFree: availableMemory(readFile("/proc/meminfo"))}
	m.hostname, _ = os.Hostname() // the boot ID also finds the node
	if free, isKnown := disk.Free(stateDir); isKnown {
		m.diskFree = &free
	}
	// A static pod that starts before the API server lacks the variable, but its first process is tender.
	if isInPod := os.Getpid() == 1 || os.Getenv("KUBERNETES_SERVICE_HOST") != ""; !isInPod {
		m.os = osName(cmp.Or(readFile("/etc/os-release"), readFile("/usr/lib/os-release")))
	}
	return m
}

// complete adds the machine's facts to those from its cluster.
func (m machine) complete(facts report.Facts) report.Facts {
	facts.OS = cmp.Or(facts.OS, short(m.os))
	facts.Architecture = cmp.Or(facts.Architecture, runtime.GOARCH)
	facts.DiskFree = m.diskFree
	facts.MemoryFree = m.memoryFree
	return facts
}

// readFile returns "" for a file that cannot be read.
func readFile(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// osName returns the same field of an os-release file as a kubelet does, so that both give one group of sites.
func osName(release string) string { return strings.Trim(valueAfter("PRETTY_NAME=", release), `"'`) }

// availableMemory returns the bytes that /proc/meminfo calls available, or nil.
func availableMemory(meminfo string) *int64 {
	kibibytes, err := strconv.ParseInt(strings.TrimSuffix(valueAfter("MemAvailable:", meminfo), " kB"), 10, 64)
	if err != nil {
		return nil
	}
	return new(kibibytes << 10)
}

// valueAfter returns the rest of the first line that starts with prefix, or "".
func valueAfter(prefix, text string) string {
	for line := range strings.Lines(text) {
		if value, isFound := strings.CutPrefix(line, prefix); isFound {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
