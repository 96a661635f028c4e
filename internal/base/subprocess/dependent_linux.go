package subprocess

import "syscall"

// Dependent makes a program die with this process. The program gets its own process group,
// so that Ctrl-C in a terminal does not reach it and look like its failure.
func Dependent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
