// Package testenv starts real parts on loopback, for the tests and the demo: etcd, kube-apiserver, registries,
// a node and a machine with systemd. A test asks for a part with Need. tools.sh, beside this file, gets the programs.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// startTimeout is generous, for two cores that are also compiling.
const startTimeout = 2 * time.Minute

// Root returns the project's top folder. It looks up from the working
// directory, since a build with -trimpath does not know where its sources are.
func Root() string {
	start, err := os.Getwd()
	if err != nil {
		panic(err)
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testenv", "tools.sh")); err == nil {
			return dir
		}
	}
	panic(start + " is not in a checkout of tender; run the tests and the demo from one")
}

// Bin returns the folder that holds the programs.
func Bin() string { return filepath.Join(Root(), ".tools", "bin") }

// Process is a program in the background, with its output in a file.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs cmd in the background. It does not outlive this process.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout = out
	cmd.Stderr = out
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Stop reports the exit code
	}()
	return p, nil
}

func startProgram(dir, name string, args ...string) (*Process, error) {
	path, err := Program(name)
	if err != nil {
		return nil, err
	}
	return Start(exec.Command(path, args...), filepath.Join(dir, name+".log"))
}

// Stop sends a signal, waits for the end, and returns the exit code. On a nil Process it does nothing.
func (p *Process) Stop(signal os.Signal) int {
	if p == nil {
		return 0
	}
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.exited }

// Running reports whether the program is still running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns what the program has written.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

// await waits until ready returns nil, and fails at once if the program ends.
func (p *Process) await(ready func() error) error {
	var died bool
	err := Until(context.Background(), startTimeout, func() error {
		if died = !p.Running(); died {
			return nil
		}
		return ready()
	})
	if died {
		err = errors.New("it exited")
	}
	if err != nil {
		log := p.Log()
		tail := log[max(0, len(log)-2000):]
		return fmt.Errorf("start %s: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, tail)
	}
	return nil
}

// Until calls try until it returns nil, or returns its last error after timeout.
func Until(ctx context.Context, timeout time.Duration, try func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// FreeAddress returns a loopback address that nothing listens on. Its port lies
// below the kernel's ephemeral range, so no outgoing connection takes it while
// its server is stopped.
func FreeAddress() (string, error) {
	var err error
	for range 100 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", nextPort())); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", err
}
