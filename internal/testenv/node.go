package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const containerdConfig = `version = 2
plugins."io.containerd.internal.v1.opt".path = "/var/lib/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "%s/pause:1"
restrict_oom_score_adj = true # to lower a score needs CAP_SYS_RESOURCE
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "%s"}
`

const networkConfig = `{"cniVersion": "1.0.0", "name": "node",
  "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}]]}}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
healthzPort: 0
authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
staticPodPath: /etc/kubernetes/manifests
fileCheckFrequency: 1s
serializeImagePulls: false
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100
imageMinimumGCAge: 1ms
evictionPressureTransitionPeriod: 1s
featureGates: {KubeletEnsureSecretPulledImages: true} # the default from 1.35
`

const (
	normalEviction   = "evictionHard: {memory.available: 100Mi}"
	fullDiskEviction = "evictionHard: {nodefs.available: 99.99%, imagefs.available: 99.99%}"
)

// Node is a kubelet with containerd, and the controllers and scheduler that give it pods.
type Node struct {
	// Image is busybox, in the registry that the node was started with.
	Image     string
	dir       string
	leader    int
	processes []*Process
	relays    []net.Listener
}

func checkNode() error {
	if out, err := script("node.sh", "check").Output(); err != nil {
		return fmt.Errorf("a node %s", cmp.Or(strings.TrimSpace(string(out)), "needs Linux and bash"))
	}
	if _, err := os.Stat(debianRoot()); err != nil {
		return errors.New("a node needs .tools/debian; run `make tools`")
	}
	return Tool("kubelet", "kube-controller-manager", "kube-scheduler")()
}

// StartNode adds a node to the cluster, and waits until it takes pods. The path
// of dir must be short enough for a Unix socket. It restarts the API server.
func StartNode(dir string, c *Cluster, r *Registry, more ...*Registry) (*Node, error) {
	n := &Node{Image: r.Host + "/busybox:1", dir: dir}
	if err := n.start(c, r, more); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *Node) start(c *Cluster, r *Registry, more []*Registry) error {
	kubeconfig, err := c.Admin().Kubeconfig()
	if err != nil {
		return err
	}
	write := func(name, content string) error {
		return os.WriteFile(filepath.Join(n.dir, name), []byte(content), 0o600)
	}
	err = errors.Join(
		pushBusybox(r.Host),
		n.connectAPIServer(c),
		os.Symlink(kubeconfig, filepath.Join(n.dir, "kubeconfig")),
		write("kubelet.yaml", kubeletConfig+normalEviction),
		write("containerd.toml", fmt.Sprintf(containerdConfig, r.Host, n.dir)),
		write("10-node.conflist", networkConfig))
	args := []string{"enter", n.dir}
	addresses := []string{c.address, r.Host}
	for _, other := range more {
		addresses = append(addresses, other.Host)
	}
	for _, address := range addresses {
		port := address[strings.LastIndex(address, ":")+1:]
		args = append(args, port)
		err = errors.Join(err, n.relay(port+".sock", address))
	}
	if err != nil {
		return err
	}
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		process, err := startProgram(n.dir, name, "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false",
			"--kube-api-qps=200")
		if err != nil {
			return err
		}
		n.processes = append(n.processes, process)
	}
	node, err := Start(script("node.sh", args...), filepath.Join(n.dir, "node.log"))
	if err != nil {
		return err
	}
	n.processes = append(n.processes, node)
	return node.await(func() (err error) {
		n.leader, err = node.child("bash")
		return errors.Join(err, isSchedulable(c.Objects()))
	})
}

// Command returns a command that runs on the node, as root. The node has its own /etc,
// /run, /var/lib and /var/log, and shares all other files with this machine.
func (n *Node) Command(args ...string) *exec.Cmd { return enter(n.leader, args) }

// Path returns where a file of the node is seen from outside.
func (n *Node) Path(path string) string { return fmt.Sprintf("/proc/%d/root%s", n.leader, path) }

// SetDiskFull restarts the kubelet. A kubelet that finds its disk full removes the containers
// of pods that have ended, then every image that no container uses, and then evicts pods.
func (n *Node) SetDiskFull(full bool) error {
	config := kubeletConfig + normalEviction
	if full {
		config = kubeletConfig + fullDiskEviction
	}
	if err := os.WriteFile(filepath.Join(n.dir, "kubelet.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	return n.Command("sh", "-c", "kill $(cat /run/kubelet.pid)").Run()
}

// Images returns the names of the images in the node's containerd.
func (n *Node) Images() (string, error) {
	out, err := n.Command("ctr", "--namespace", "k8s.io", "images", "list", "--quiet").Output()
	return string(out), err
}

func isSchedulable(objects Objects) error {
	node, err := objects.Get(context.Background(), "Node/node")
	if err != nil || node == nil {
		return errors.Join(err, errors.New("the node has not registered"))
	}
	if taints, _, _ := unstructured.NestedSlice(node.Object, "spec", "taints"); len(taints) > 0 {
		return fmt.Errorf("the node has the taints %v", taints)
	}
	return nil
}

func (n *Node) relay(socket, address string) error {
	listener, err := net.Listen("unix", filepath.Join(n.dir, socket))
	if err == nil {
		n.relays = append(n.relays, listener)
		go relay(listener, address)
	}
	return err
}

// Stop ends the node. Its processes, mounts and links end with its first process.
func (n *Node) Stop() error {
	for _, process := range n.processes {
		process.Stop(os.Kill)
	}
	for _, listener := range n.relays {
		_ = listener.Close()
	}
	return Until(context.Background(), time.Minute, func() error { return script("node.sh", "clean", n.dir).Run() })
}
