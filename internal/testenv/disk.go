package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// Disk is a file system in a mount namespace of its own, which ends with this process.
type Disk struct {
	// Dir is the path of its root, as seen from outside that namespace.
	Dir string

	point  string
	mount  []string
	holder *Process
}

func checkDisks() error {
	if _, err := os.Stat("/dev/loop-control"); err != nil || os.Geteuid() != 0 {
		return errors.New("a test disk needs root and loop devices")
	}
	return OnPath("mkfs.ext4", "unshare", "nsenter", "mount")()
}

// NewExt4 makes a disk on which a power cut loses all that was not synced. With its
// default options, ext4 would hide a missing fsync.
func NewExt4(dir string) (*Disk, error) {
	image := filepath.Join(dir, "disk.img")
	mkfs := exec.Command("mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", image, "64M")
	if out, err := mkfs.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("mkfs.ext4: %w: %s", err, out)
	}
	return newDisk(dir, "-o", "loop,commit=300,noauto_da_alloc,data=writeback,errors=remount-ro", image)
}

// NewTmpfs makes a disk of a size such as "1m".
func NewTmpfs(dir, size string) (*Disk, error) {
	return newDisk(dir, "-t", "tmpfs", "-o", "size="+size, "tmpfs")
}

func newDisk(dir string, mount ...string) (*Disk, error) {
	d := &Disk{point: filepath.Join(dir, "mnt"), mount: mount}
	ready := filepath.Join(dir, "ready")
	const hold = `mkdir "$0" && touch "$1" && exec sleep infinity`
	cmd := exec.Command("unshare", "--mount", "sh", "-c", hold, d.point, ready)
	var err error
	d.holder, err = Start(cmd, filepath.Join(dir, "disk.log"))
	if err != nil {
		return nil, err
	}
	d.Dir = fmt.Sprintf("/proc/%d/root%s", d.holder.PID(), d.point)
	if err = d.holder.await(func() error { return os.Remove(ready) }); err == nil {
		err = d.run("mount", d.mount...)
	}
	if err != nil {
		d.Stop()
		return nil, err
	}
	return d, nil
}

func (d *Disk) run(program string, args ...string) error {
	cmd := exec.Command("nsenter", "--mount", "--target", strconv.Itoa(d.holder.PID()), program)
	cmd.Args = append(append(cmd.Args, args...), d.point)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

// Remount changes options, such as "ro" or "size=4m".
func (d *Disk) Remount(options string) error { return d.run("mount", "-o", "remount,"+options) }

// CutPower stops all writes at once. Whoever uses the disk must then end, before PowerOn.
func (d *Disk) CutPower() error { return shutDown(d.Dir) }

// PowerOn mounts what has survived.
func (d *Disk) PowerOn() error { return errors.Join(d.run("umount"), d.run("mount", d.mount...)) }

// Stop removes the disk.
func (d *Disk) Stop() { d.holder.Stop(os.Kill) }
