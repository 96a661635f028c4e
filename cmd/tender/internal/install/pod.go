package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/artifact/containerd"
	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
)

const (
	manifestName = "tender.yaml"
	dockerLogin  = "/root/.docker/config.json"
	// kubeletTimeout covers the 20 seconds between a kubelet's scans of its folder, and a slow machine.
	kubeletTimeout = 2 * time.Minute
	pollInterval   = 10 * time.Second
	noImage        = "ErrImageNeverPull"
)

// pod runs the daemon as a static pod.
type pod struct {
	Host
	manifest, image string
	mounts          []string

	// check sets draft and text, which are the new manifest, and kubeconfig.
	draft      *manifest
	text       []byte
	kubeconfig string
	// write sets old and before, which are the manifest and the daemon that the new pod replaces.
	old    []byte
	before control.Vitals
}

func (p *pod) check(ctx context.Context, cfg *config.Config) error {
	if within(filepath.Dir(p.ConfigFile), filepath.Dir(p.manifest)) {
		return problem.Usage("the config is in the static pod folder, so the kubelet would read it as a pod",
			"keep the config outside "+filepath.Dir(p.manifest))
	}
	if dir := filepath.Dir(p.ConfigFile); slices.Contains(sharedDirs, dir) {
		return problem.Usage("the config is in the system folder "+dir+", which the static pod must not mount",
			"move the config to a folder of its own, such as /etc/tender")
	}
	if err := checkNameFile(cfg); err != nil {
		return err
	}
	m, err := readManifest(p.manifest, p.besideConfig(savedManifest))
	if err != nil {
		return err
	}
	place, err := kubeconfig.Choice{Path: cfg.Kubeconfig}.Find()
	if err != nil || len(place.Paths) == 0 {
		return problem.Usage("a static pod needs a kubeconfig file, and none was found",
			"pass --kubeconfig, or set kubeconfig in the config")
	}
	m.setImage(p.image)
	if cfg.Kubeconfig == "" {
		m.setEnv("KUBECONFIG", strings.Join(place.Paths, ":"))
	}
	m.setEnv("TENDER_CONFIG", p.ConfigFile)
	p.addProxies(m)
	if err := p.addMounts(ctx, m, cfg); err != nil {
		return err
	}
	p.draft = m
	p.image = m.image()
	p.kubeconfig = cfg.Kubeconfig
	p.text, err = m.encode()
	return err
}

func (p *pod) addProxies(m *manifest) {
	for _, proxy := range proxies() {
		if strings.Contains(proxy.value, "@") {
			p.Note("Did not pass " + proxy.name + " to the pod, because anyone who can read pods would see " +
				"its password. If you accept that, add the variable to the manifest manually.")
		} else if !m.hasEnv(proxy.name) {
			m.setEnv(proxy.name, proxy.value)
		}
	}
}

func (p *pod) addMounts(ctx context.Context, m *manifest, cfg *config.Config) error {
	for _, path := range p.mounts {
		if !exists(path) || absolute(path) == "/" {
			return problem.Usage("--mount "+path+" cannot be mounted", "pass an existing file or folder other than /")
		}
		m.mount(absolute(path), true)
	}
	m.mount(cfg.StateDir, false)
	for _, path := range slices.Concat(p.hostPaths(cfg), imageFolders(ctx, cfg, p.manifest)) {
		m.mount(path, true)
	}
	if cfg.ImportDir != "" {
		m.mountWithPropagation(cfg.ImportDir)
		if socket := containerd.Find(cfg.ContainerdSocket); socket != "" {
			m.mountWithPropagation(filepath.Dir(socket)) // containerd creates a new socket at each start.
		}
	}
	return nil
}

// sharedDirs are never mounted: the image has them too, or they hold far more than the pod needs.
var sharedDirs = []string{
	"/", "/etc", "/etc/ssl", "/etc/ssl/certs", "/opt", "/root", "/run", "/tmp", "/usr", "/var", "/var/lib",
}

// hostPaths returns the paths that the daemon reads. Where possible it returns a file's folder,
// because a file that is mounted alone goes stale when it is replaced by a rename.
func (h Host) hostPaths(cfg *config.Config) (paths []string) {
	files := append([]string{h.ConfigFile}, cfg.Files()...)
	for _, cluster := range cfg.Clusters() {
		place, _ := cluster.Find() // Doctor reports a missing kubeconfig.
		files = append(files, place.Files()...)
	}
	if exists(dockerLogin) {
		files = append(files, dockerLogin)
	}
	for _, file := range files {
		if target, err := filepath.EvalSymlinks(file); err == nil && target != file {
			files = append(files, target)
		}
	}
	for _, file := range files {
		info, err := os.Stat(file)
		if (err != nil || !info.IsDir()) && !slices.Contains(sharedDirs, filepath.Dir(file)) {
			file = filepath.Dir(file)
		}
		paths = append(paths, absolute(file))
	}
	if exists("/etc/localtime") {
		paths = append(paths, "/etc/localtime") // An update window without a time zone uses it.
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// containerdRoots has containerd's usual root, by the kubelet's folder of manifests.
var containerdRoots = map[string]string{
	"/etc/kubernetes/manifests":                 "/var/lib/containerd",
	"/var/lib/rancher/k3s/agent/pod-manifests":  "/var/lib/rancher/k3s/agent/containerd",
	"/var/lib/rancher/rke2/agent/pod-manifests": "/var/lib/rancher/rke2/agent/containerd",
}

// imageFolders returns the folders that an import needs to measure the free space on containerd's disks.
func imageFolders(ctx context.Context, cfg *config.Config, manifest string) []string {
	ctx, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	if storage, err := containerd.Locate(ctx, cfg.ContainerdSocket); err == nil {
		return storage.Mounts()
	}
	// containerd is not running, as in a disk image that is being built.
	if root := containerdRoots[filepath.Dir(manifest)]; root != "" {
		return []string{containerd.BlobsUnder(root)}
	}
	return nil
}

func (p *pod) write(ctx context.Context, cfg *config.Config) (bool, error) {
	p.before, _ = control.Client{StateDir: cfg.StateDir}.Probe(ctx) // It stays empty if no daemon runs.
	if err := p.makeStateDir(cfg.StateDir); err != nil {
		return false, err
	}
	if dir := filepath.Dir(p.manifest); !exists(dir) {
		p.Note(dir + " did not exist. Check that it is the kubelet's staticPodPath; " +
			"if not, run `tender uninstall`, and install again with the right --static-pod.")
	}
	if err := p.link(manifestLink, p.manifest); err != nil {
		return false, err
	}
	p.old, _ = os.ReadFile(p.manifest) // It stays nil at the first install.
	return p.writeFile(p.manifest, p.text, 0o600)
}

// start restores the old manifest if the new pod does not run, because nobody may be on site to fix it.
func (p *pod) start(ctx context.Context, daemon control.Client, restart bool) error {
	runs := func() bool {
		vitals, err := daemon.Probe(ctx)
		return err == nil && (!restart || !vitals.Started.Equal(p.before.Started))
	}
	if !runs() {
		p.Note("Waiting for the kubelet to start the pod.")
	}
	started, reason := p.waitForStart(ctx, runs)
	if started {
		p.Note("The static pod is running.")
		return nil
	}
	if restart && p.before.Version != "" && p.old != nil {
		if _, err := p.writeFile(p.manifest, p.old, 0o600); err != nil {
			return err
		}
		p.Note("The new pod did not start, so the previous manifest was restored.")
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return problem.WithHint(errors.New("the static pod has not started"), podHint(p.manifest, p.image, reason))
}

// waitForStart returns the kubelet's last reason for waiting if the pod does not start.
func (p *pod) waitForStart(ctx context.Context, runs func() bool) (started bool, reason string) {
	imageMissing := 0
	for waited := time.Duration(0); !waitUntil(ctx, pollInterval, runs); waited += pollInterval {
		reason = waitingReason(ctx, p.kubeconfig, p.image)
		if reason == noImage {
			imageMissing++
		}
		// A missing image must be seen twice, because the kubelet may not yet know of an image that was just loaded.
		if ctx.Err() != nil || imageMissing >= 2 || waited >= kubeletTimeout {
			return false, reason
		}
	}
	return true, ""
}

func podHint(manifest, image, reason string) string {
	switch reason {
	case noImage:
		file := version.ImageFile
		if version.IsHelmImage(image) {
			file = version.HelmImageFile
		}
		return "the image " + image + " is not on this node: " +
			"load it with `ctr -n k8s.io images import " + file + "`, or choose another image with --image"
	case "":
		return "check that the kubelet is running, that its staticPodPath is " + filepath.Dir(manifest) +
			", and that the node has the image " + image
	default:
		return "the kubelet reports " + reason + "; see `kubectl -n kube-system logs -l app.kubernetes.io/name=tender`"
	}
}

func (h Host) removePod(ctx context.Context, manifest string) error {
	text, err := os.ReadFile(manifest)
	if err == nil {
		_, err = h.writeFile(h.besideConfig(savedManifest), text, 0o600)
	}
	if err == nil {
		_, err = h.removeFile(manifest)
	}
	if err != nil {
		return err
	}
	if err := os.Remove(h.besideConfig(manifestLink)); err != nil {
		return err
	}
	daemon := control.Client{StateDir: h.StateDir()}
	stopped := waitUntil(ctx, kubeletTimeout, func() bool {
		_, err := daemon.Probe(ctx)
		return errors.Is(err, control.ErrNoDaemon)
	})
	if !stopped {
		err := errors.New("the static pod's manifest was removed, but the daemon is still running")
		return errors.Join(ctx.Err(), problem.WithHint(err, "check that the kubelet is running; it will stop the pod"))
	}
	return nil
}
