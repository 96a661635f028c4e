package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Sops runs the real sops on content, as if it were a file with that name. identity may be empty.
func Sops(name, content, identity string, args ...string) (string, error) {
	program, err := Program("sops")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "sops-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd := exec.Command(program, append(args, name)...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	cmd.Env = []string{"HOME=" + dir, "SOPS_AGE_KEY=" + identity}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("sops %s: %w: %s", strings.Join(args, " "), err, stderr.Bytes())
	}
	return string(out), nil
}
