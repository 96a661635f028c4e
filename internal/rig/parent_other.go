//go:build !linux

package rig

import "syscall"

// Only Linux can tie a child to its parent.
func dieWithParent() *syscall.SysProcAttr { return nil }
