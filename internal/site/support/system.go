package support

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// logSize keeps the archive small enough for a bad link.
const logSize = 512 << 10

var systemFiles = []string{"/etc/os-release", "/proc/version", "/proc/uptime", "/proc/loadavg", "/proc/meminfo"}

// Gather adds the config, the machine's facts, the unit or the pod's manifest, and the log.
func (a *Archive) Gather(ctx context.Context, manifest string) {
	a.Add("config.yaml", redactFile(a.configFile))
	var system []byte
	for _, path := range systemFiles {
		content, _ := os.ReadFile(path) // A missing file gives an empty section.
		system = append(append(system, "# "+path+"\n"...), content...)
	}
	a.Add("system.txt", system)
	if manifest == "" {
		a.Add("service.txt", output(ctx, "systemctl", "show", "tender.service",
			"--property=FragmentPath,DropInPaths,UnitFileState,ActiveState,SubState,Result,NRestarts,"+
				"StatusText,ActiveEnterTimestamp,WatchdogUSec,MemoryCurrent"))
		a.Add("journal.txt", output(ctx, "journalctl", "--unit=tender.service",
			"--lines=2000", "--output=short-iso", "--no-pager", "--quiet"))
		return
	}
	a.Add("static-pod.yaml", redactFile(manifest))
	logs, _ := filepath.Glob("/var/log/pods/kube-system_tender-*/tender/*.log") // The pattern is valid.
	var all []byte
	for _, path := range logs {
		all = append(all, tail(path)...)
	}
	a.Add("pod.log", lastLines(all))
}

func output(ctx context.Context, program string, args ...string) []byte {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, program, args...).Output() // Without systemd the output is empty.
	return lastLines(out)
}

func tail(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-2*logSize, io.SeekEnd) // It fails for a shorter file, which is then read whole.
	content, _ := io.ReadAll(file)
	return lastLines(content)
}

// lastLines cuts between lines, since half a secret would not be recognised.
func lastLines(content []byte) []byte {
	if len(content) > logSize {
		_, content, _ = bytes.Cut(content[len(content)-logSize:], []byte("\n"))
	}
	return content
}
