//go:build !linux

package store

import "syscall"

var corruptionErrors = []error{syscall.EIO, syscall.EBADMSG}
