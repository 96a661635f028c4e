package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Machine is Debian under real systemd, in a container. It needs what a Node needs.
type Machine struct {
	dir     string
	process *Process
	leader  int
	relays  []net.Listener
}

// NewMachine returns a fresh machine that keeps its disk in dir. It is switched off.
func NewMachine(dir string) *Machine { return &Machine{dir: dir} }

func debianRoot() string { return filepath.Join(Root(), ".tools", "debian") }

// Boot starts the machine with no network, and waits until systemd has started every unit.
func (m *Machine) Boot() (err error) {
	if m.process, err = Start(script("machine.sh", "boot", m.dir, debianRoot()),
		filepath.Join(m.dir, "boot.log")); err != nil {
		return err
	}
	return m.process.await(func() (err error) {
		if m.leader, err = m.process.child("systemd"); err != nil {
			return err
		}
		// "degraded" exits with an error, but is good enough for the tests.
		out, _ := m.Command("systemctl", "is-system-running").Output()
		if state := strings.TrimSpace(string(out)); state != "running" && state != "degraded" {
			return fmt.Errorf("the system is %q", state)
		}
		return nil
	})
}

// Command returns a command that runs in the machine, as root.
func (m *Machine) Command(args ...string) *exec.Cmd { return enter(m.leader, args) }

// Path returns where a file of the running machine is seen from outside.
func (m *Machine) Path(path string) string { return fmt.Sprintf("/proc/%d/root%s", m.leader, path) }

// Connect lets the machine reach a loopback address of the host, until it stops.
func (m *Machine) Connect(address string) error {
	listener, err := listenIn(m.leader, address)
	if err == nil {
		m.relays = append(m.relays, listener)
		go relay(listener, address)
	}
	return err
}

// Stop shuts the machine down. Its disk stays, for the next Boot.
func (m *Machine) Stop() error {
	m.process.Stop(syscall.SIGTERM)
	for _, listener := range m.relays {
		_ = listener.Close()
	}
	m.relays = nil
	return Until(context.Background(), time.Minute, func() error { return script("machine.sh", "clean", m.dir).Run() })
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// runtimePath is the PATH of a node. TESTENV_CONTAINERD names a Debian suite whose containerd comes first.
func runtimePath() string {
	if suite := os.Getenv("TESTENV_CONTAINERD"); suite != "" {
		return filepath.Join(Root(), ".tools", "containerd", suite, "usr", "bin") + ":" + systemPath
	}
	return systemPath
}

func script(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(Root(), "internal", "testenv", name), args...)
	cmd.Env = []string{"PATH=" + Bin() + ":" + runtimePath()}
	return cmd
}

func enter(pid int, args []string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--all", fmt.Sprint("--target=", pid)}, args...)...)
	cmd.Env = []string{"PATH=" + runtimePath(), "HOME=/root"}
	return cmd
}

// child returns the ID of the process's child of that name.
func (p *Process) child(name string) (int, error) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, stat := range stats {
		var pid, parent int
		var command, state string
		line, _ := os.ReadFile(stat) // it may have ended
		_, err := fmt.Sscan(string(line), &pid, &command, &state, &parent)
		if err == nil && parent == p.cmd.Process.Pid && command == "("+name+")" {
			return pid, nil
		}
	}
	return 0, errors.New(name + " has not started")
}
