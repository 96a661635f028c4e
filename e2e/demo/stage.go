package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tender-edge/tender/internal/testenv"
)

const patience = time.Minute

const config = `site: demo-shop
stateDir: state
kubeconfig: %s
keys: [cosign.pub]
bundles:
  - name: shop
    url: %s
    interval: 1s
    timeout: 3s
`

// stage is the parts that the demo runs on, all in one temporary folder.
type stage struct {
	dir, binary, url string
	cluster          *testenv.Cluster
	registry         *httptest.Server
	daemon           *testenv.Process
	sites            map[string]*testenv.Process
}

func (s *stage) build(context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "tender-demo-"); err != nil {
		return err
	}
	if s.binary, err = testenv.BuildTender(s.dir); err != nil {
		return err
	}
	if s.cluster, err = testenv.StartCluster(filepath.Join(s.dir, "cluster")); err != nil {
		return err
	}
	s.registry = testenv.EmbeddedRegistry()
	s.url = "oci://" + s.registry.Listener.Addr().String() + "/apps/shop:stable"
	return os.CopyFS(filepath.Join(s.dir, "shop"), os.DirFS(filepath.Join(testenv.Root(), "examples", "shop")))
}

func (s *stage) clear() {
	s.daemon.Stop(os.Kill)
	for _, site := range s.sites {
		site.Stop(os.Kill)
	}
	if s.registry != nil {
		s.registry.Close()
	}
	if s.cluster != nil {
		s.cluster.Stop()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *stage) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "COSIGN_PASSWORD=", "TENDER_CONFIG=config.yaml")
	return cmd
}

// tender shows a command and runs it.
func (s *stage) tender(ctx context.Context, args ...string) error {
	fmt.Println("\n$ tender", strings.Join(args, " "))
	cmd := s.command(ctx, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

func (s *stage) push(ctx context.Context, folder, version string) error {
	return s.tender(ctx, "push", "shop/"+folder, s.url, "--key", "cosign.key", "--version", version)
}

func (s *stage) startDaemon(ctx context.Context) error {
	kubeconfig, err := s.cluster.Admin().Kubeconfig()
	if err != nil {
		return err
	}
	text := fmt.Sprintf(config, strings.TrimPrefix(kubeconfig, s.dir+"/"), s.url)
	if err := os.WriteFile(filepath.Join(s.dir, "config.yaml"), []byte(text), 0o600); err != nil {
		return err
	}
	fmt.Print("\n$ cat config.yaml\n", text, "\n$ tender run &\n")
	if s.daemon, err = testenv.Start(s.command(ctx, "run"), filepath.Join(s.dir, "tender.log")); err != nil {
		return err
	}
	return s.awaitStatus(ctx, "Synced")
}

func (s *stage) stopDaemon(context.Context) error {
	if code := s.daemon.Stop(syscall.SIGTERM); code != 0 {
		return fmt.Errorf("the daemon exited with %d:\n%s", code, s.daemon.Log())
	}
	return nil
}

// awaitStatus shows the status once it holds a word.
func (s *stage) awaitStatus(ctx context.Context, word string) error {
	err := testenv.Until(ctx, patience, func() error {
		if out, _ := s.command(ctx, "status").CombinedOutput(); !strings.Contains(string(out), word) {
			return fmt.Errorf("the status never said %s:\n%s\n%s", word, out, s.daemon.Log())
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.tender(ctx, "status")
}

// expect waits until an object exists or does not, and says so.
func (s *stage) expect(ctx context.Context, id string, exists bool, remark string) error {
	err := testenv.Until(ctx, patience, func() error {
		object, err := s.cluster.Objects().Get(ctx, id)
		if err == nil && (object != nil) != exists {
			return fmt.Errorf("it is not true that %s %s", id, remark)
		}
		return err
	})
	if err == nil {
		fmt.Printf("\n%s %s.\n", id, remark)
	}
	return err
}
