//go:build !linux

package subprocess

import "syscall"

// Dependent gives a program its own process group. Only Linux can also make it die with this process.
func Dependent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
