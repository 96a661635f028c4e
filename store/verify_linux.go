package store

import "syscall"

// ext4 and XFS return EBADMSG for a wrong checksum, and EUCLEAN for a damaged inode or directory.
var corruptionErrors = []error{syscall.EIO, syscall.EBADMSG, syscall.EUCLEAN}
