package testenv

import (
	"errors"
	"os"
	"syscall"
)

// FreezeDatastore stops etcd under the running API server, until ThawDatastore.
func (c *Cluster) FreezeDatastore() error { return c.etcd.Signal(syscall.SIGSTOP) }

// ThawDatastore resumes etcd.
func (c *Cluster) ThawDatastore() error { return c.etcd.Signal(syscall.SIGCONT) }

// BackUp copies etcd's files, for Restore.
func (c *Cluster) BackUp() error {
	if err := os.RemoveAll(c.path("backup")); err != nil {
		return err
	}
	if err := c.FreezeDatastore(); err != nil {
		return err
	}
	err := os.CopyFS(c.path("backup"), os.DirFS(c.path("etcd")))
	return errors.Join(err, c.ThawDatastore())
}

// Restore starts etcd again on the backup. It leaves the API server as it is.
func (c *Cluster) Restore() (err error) {
	c.etcd.Stop(os.Kill)
	if err := os.RemoveAll(c.path("etcd")); err != nil {
		return err
	}
	if err := os.CopyFS(c.path("etcd"), os.DirFS(c.path("backup"))); err != nil {
		return err
	}
	c.etcd, err = startProgram(c.dir, "etcd", c.etcdArgs...)
	return err
}
