package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

func TestImagesOnARealNode(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	// Pods get the pull secrets of their accounts from an admission plugin that the other tests leave out.
	c, err := testenv.StartCluster(t.TempDir(), "--disable-admission-plugins=")
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	first, second := ownRegistry(t), ownRegistry(t)
	node := ownNode(t, c, registry, first, second)
	run := func(name, settings string, test func(onNode)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(onNode{newBox(t, c, registry, "interval: 500ms, healthyFor: 0s, "+settings), node.Image})
		})
	}
	run("each pod starts offline with its own secrets", "prefetchImages: true", func(n onNode) {
		eachPodStartsWithItsOwnSecrets(n, first)
	})
	run("a pooled keeper is replaced with no gap", "prefetchImages: true", func(n onNode) {
		aSharedPrefetchSetIsReplacedWithNoGap(n, second)
	})
	for name, test := range map[string]func(*nodeImport){
		"an import is unpacked, and runs":             anImportIsUnpackedAndRuns,
		"an import uses the CRI's snapshotter":        anImportUsesTheSnapshotterOfTheCRI,
		"an import that is cut off leaves no garbage": anImportThatIsCutOff,
		"an import outlasts a power cut":              anImportOutlastsAPowerCut,
		"an import leaves room for the kubelet":       anImportLeavesRoom,
		"an image cannot pass for another's layer":    anImageWithAWrongDigestIsRefused,
		"a containerd with no kubelet takes nothing":  aContainerdWithNoKubelet,
	} {
		run(name, "", func(n onNode) { test(&nodeImport{onNode: n, node: node, dir: "/run/" + n.name}) })
	}
}

// nodeImport runs `tender import` on the node, where it can have a containerd of its own.
type nodeImport struct {
	onNode
	node *testenv.Node
	// dir is on the node, and has that containerd's socket and its disk.
	dir string
}

func (im *nodeImport) onTheNode(line string) *exec.Cmd {
	return im.node.Command("env", "TENDER_CONFIG="+im.path("config.yaml"), "tender="+binary, "dir="+im.dir,
		"sh", "-ec", "cd '"+im.box.dir+"'; "+line)
}

func (im *nodeImport) sh(code int, line string) string {
	im.Helper()
	return strings.TrimSpace(exitsWith(im, code, im.onTheNode(line)))
}

// startContainerd starts a containerd whose root is $dir/root. top and cri are more settings for its config.
func (im *nodeImport) startContainerd(top, cri string) {
	im.write("containerd.toml", fmt.Sprintf(`version = 2
root = "%[1]s/root"
state = "%[1]s/state"
grpc.address = "%[1]s/containerd.sock"
%s
plugins."io.containerd.internal.v1.opt".path = "%[1]s/opt"
[plugins."io.containerd.grpc.v1.cri"]
cni = {bin_dir = "/usr/lib/cni", conf_dir = "%[1]s/cni"}
%[3]s
`, im.dir, top, cri))
	im.sh(0, `mkdir -p $dir; containerd --config containerd.toml >containerd.log 2>&1 & echo $! >$dir/pid`)
	im.Cleanup(func() { _ = im.onTheNode(killContainerd).Run() }) // the test may have ended it
	im.eventually(func() error {
		log, _ := os.ReadFile(im.path("containerd.log")) // it may not be there yet
		sign := "Start streaming server"
		if strings.Contains(top, "disabled_plugins") {
			sign = "successfully booted"
		}
		return is("containerd being up in\n"+string(log), bytes.Contains(log, []byte(sign)), true)
	})
	im.useSocket(im.dir + "/containerd.sock")
}

const killContainerd = `pid=$(cat $dir/pid); rm $dir/pid; kill -9 $pid`

func (im *nodeImport) useSocket(path string) {
	im.configure("healthyFor: 0s")
	im.edit("", "containerdSocket: "+path)
}

func (im *nodeImport) ctr(args string) []string {
	im.Helper()
	return strings.Fields(im.sh(0, "ctr --address $dir/containerd.sock -n k8s.io "+args+" 2>/dev/null"))
}

// contents lists what the containerd stores.
func (im *nodeImport) contents() string {
	im.Helper()
	snapshots := strings.Join(im.ctr("snapshots list"), " ")
	return fmt.Sprintf("%d blobs, %d snapshots, %d drafts, %d leases", len(im.ctr("content list -q")),
		strings.Count(snapshots, "Committed"), strings.Count(snapshots, "Active"), len(im.ctr("leases list -q")))
}

const noContents = "0 blobs, 0 snapshots, 0 drafts, 0 leases"

// export writes VERSION.tar, with a bundle that names an image of those layers and runs no pod.
func (im *nodeImport) export(version string, layers []v1.Layer, flags ...string) {
	im.Helper()
	image := registry.Host + "/" + im.name + "/app:" + version
	im.pushImage(image, testenv.Image{Layers: layers})
	im.pushWith([]string{"--version", version, "--pin-images"}, cronJob("nightly", image))
	im.run(0, append([]string{"export", im.url, "--images", "--file", version + ".tar"}, flags...)...)
}

func layerOf(name, content string, options ...tarball.LayerOption) v1.Layer {
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}) // writes to memory do not fail
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain.Bytes())), nil }
	options = append([]tarball.LayerOption{tarball.WithMediaType(types.OCILayer)}, options...)
	return must(tarball.LayerFromOpener(open, options...))
}

func anImportIsUnpackedAndRuns(im *nodeImport) {
	// The node cannot reach this registry.
	image := ownRegistry(im).Host + "/app:1"
	layers := []v1.Layer{
		layerOf("gone", im.name), layerOf(".wh.gone", ""),
		layerOf("zstd", im.name, tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd)),
	}
	im.pushImage(image, testenv.Image{
		Busybox: true, Layers: layers, Architectures: []string{"riscv64", runtime.GOARCH},
	})
	im.image = image
	im.pushWith([]string{"--pin-images"}, im.app("[ ! -e /gone ] && [ -s /zstd ] && "+forever))
	im.run(0, "export", im.url, "--platform", runtime.GOARCH, "--file", "1.tar")
	im.run(0, "hold", "--for", "1h")
	im.sh(0, "$tender import 1.tar")
	require.Regexp(im, `complete \(5/5\).*true`, im.sh(0, "ctr -n k8s.io images check | grep "+image[:len(image)-2]))

	im.run(0, "resume")
	require.Regexp(im, `(?s)app:1@\w+ +- +unchanged.*Synced +Healthy`, im.sh(0, "$tender import 1.tar"))
}

func anImportUsesTheSnapshotterOfTheCRI(im *nodeImport) {
	// containerd 2 takes the snapshotter from a config of version 2 only if that has runtimes too.
	im.startContainerd("", `containerd.snapshotter = "native"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"`)
	base := layerOf("base", "1")
	im.export("1", []v1.Layer{base})
	im.sh(0, "$tender import 1.tar")
	require.Contains(im, im.ctr("snapshots --snapshotter native list"), must(base.DiffID()).String())
	require.Equal(im, "3 blobs, 0 snapshots, 0 drafts, 0 leases", im.contents(), "overlayfs has none")

	im.Log("a snapshot stands in for a blob that containerd has discarded")
	im.ctr("content delete " + must(base.Digest()).String())
	im.export("2", []v1.Layer{base, layerOf("top", "2")}, "--since", "1.tar")
	im.sh(0, "$tender import 2.tar")
	require.Equal(im, 2, strings.Count(fmt.Sprint(im.ctr("snapshots --snapshotter native list")), "Committed"))
}

// cutOff relays one connection, and ends it instead of passing on the request that has a text for the nth time.
func cutOff(listener net.Listener, to, text string, nth int) {
	near, err := listener.Accept()
	if err != nil {
		return
	}
	defer near.Close()
	far, err := net.Dial("unix", to)
	if err != nil {
		return
	}
	defer far.Close()
	go func() { _, _ = io.Copy(near, far) }() // it ends with the connections
	var seen bytes.Buffer
	for buffer := make([]byte, 32<<10); err == nil; {
		var n int
		n, err = near.Read(buffer)
		seen.Write(buffer[:n])
		if bytes.Count(seen.Bytes(), []byte(text)) >= nth {
			return
		}
		_, _ = far.Write(buffer[:n]) // the next read fails too
	}
}

func anImportThatIsCutOff(im *nodeImport) {
	im.startContainerd("", "")
	im.export("1", []v1.Layer{layerOf("base", "1"), layerOf("top", "1")})
	listener := must(net.Listen("unix", im.node.Path(im.dir+"/relay.sock")))
	defer listener.Close()
	// A snapshot's temporary name is sent to prepare it and to commit it. containerd cannot tell this cut from a kill.
	go cutOff(listener, im.node.Path(im.dir+"/containerd.sock"), "tender-unpack-", 4)
	im.useSocket(im.dir + "/relay.sock")
	im.sh(1, "$tender import 1.tar")
	require.Empty(im, im.ctr("images list -q"))
	require.Equal(im, "4 blobs, 1 snapshots, 1 drafts, 1 leases", im.contents())
	require.Nil(im, im.bundle().Wanted)
	const made = "stat -c '%n %y' $dir/root/*overlayfs/snapshots/*/fs"
	lowest, _, _ := strings.Cut(im.sh(0, made), "\n")

	im.Log("another daemon's import leaves that alone, and the same one's goes on from there")
	im.useSocket(im.dir + "/containerd.sock")
	im.edit("stateDir: state", "stateDir: other")
	im.sh(0, "$tender import 1.tar --dry-run")
	require.Equal(im, "4 blobs, 1 snapshots, 1 drafts, 1 leases", im.contents())
	im.edit("stateDir: other", "stateDir: state")
	im.sh(0, "$tender import 1.tar")
	require.Equal(im, "4 blobs, 2 snapshots, 0 drafts, 0 leases", im.contents())
	require.Contains(im, im.sh(0, made), lowest)

	im.ctr("images remove --sync " + strings.Join(im.ctr("images list -q"), " "))
	require.Equal(im, noContents, im.contents())
	require.Empty(im, im.sh(0, "ls $dir/root/*overlayfs/snapshots"))
}

func anImportOutlastsAPowerCut(im *nodeImport) {
	testenv.Need(im, testenv.Disks)
	// With its default options, ext4 would hide a missing sync.
	im.sh(0, `mkfs.ext4 -q disk.img 64M
		mount --mkdir -o loop,commit=300,noauto_da_alloc,data=writeback disk.img $dir/root`)
	im.startContainerd("", "")
	im.export("1", []v1.Layer{layerOf("base", "lower"), layerOf("top", "upper")})
	im.sh(0, "$tender import 1.tar")
	require.NoError(im, (&testenv.Disk{Dir: im.node.Path(im.dir + "/root")}).CutPower())
	// A copy, since other mount namespaces on the node may keep the disk that was cut mounted.
	im.sh(0, "cp disk.img after.img; mount --mkdir -o loop after.img $dir/after")
	require.Equal(im, "lowerupper", im.sh(0, "cat $dir/after/*overlayfs/snapshots/*/fs/*"))
}

func anImportLeavesRoom(im *nodeImport) {
	im.sh(0, "mount --mkdir -t tmpfs -o size=20m tmpfs $dir/root")
	im.startContainerd("", "")
	// It is 20 kB packed. Unpacked it would fit, and leave a tenth of the disk.
	im.export("1", []v1.Layer{layerOf("zeros", string(make([]byte, 18<<20)))})
	require.Contains(im, im.sh(1, "$tender import 1.tar --dry-run"), "do not fit")
	require.Contains(im, im.sh(1, "$tender import 1.tar"), "do not fit")
	require.Equal(im, noContents, im.contents())

	im.Log("from outside containerd's mount namespace, its own disk counts too")
	im.useSocket(im.node.Path(im.dir + "/containerd.sock"))
	require.Contains(im, im.run(1, "import", "1.tar"), "do not fit")
	im.sh(0, "mount -o remount,size=24m $dir/root")
	im.run(0, "import", "1.tar")
}

// mislabeledLayer is a layer that claims the content of another.
type mislabeledLayer struct {
	v1.Layer
	of v1.Layer
}

func (i mislabeledLayer) DiffID() (v1.Hash, error) { return i.of.DiffID() }

func anImageWithAWrongDigestIsRefused(im *nodeImport) {
	im.startContainerd("", "")
	im.export("1", []v1.Layer{mislabeledLayer{layerOf("base", "forged"), layerOf("base", "true")}})
	require.Contains(im, im.sh(1, "$tender import 1.tar"), must(layerOf("base", "true").DiffID()).String())
	require.Equal(im, noContents, im.contents())
}

func aContainerdWithNoKubelet(im *nodeImport) {
	im.export("1", []v1.Layer{layerOf("base", im.name)})
	im.startContainerd(`disabled_plugins = ["io.containerd.grpc.v1.cri"]`, "")
	require.Contains(im, im.sh(1, "$tender import 1.tar"), "CRI plugin")
	require.Equal(im, noContents, im.contents())
	im.sh(0, killContainerd+"; rm containerd.log; mv $dir $dir.off")

	im.Log("with the CRI on, as Debian's Docker has it, and CRI-O beside it")
	im.startContainerd("", "")
	im.configure("")
	crio := im.node.Path(im.dir + "/crio/crio.sock")
	require.NoError(im, os.Mkdir(filepath.Dir(crio), 0o700))
	listener := must(net.Listen("unix", crio))
	defer listener.Close()
	importWith := func(code int, mounts string) string {
		return im.sh(code, `unshare --mount sh -ec 'mount --mkdir --bind $dir/crio /run/crio; `+mounts+
			`$tender import 1.tar --dry-run'`)
	}
	const idle = "mount --bind $dir /run/containerd; "
	require.Contains(im, importWith(1, idle), "/run/crio/crio.sock")

	im.Log("the node's own containerd runs pods, so it is the kubelet's")
	im.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}",
		strings.Replace(im.app(forever), "{name: app}", "{name: app, namespace: $NS}", 1))
	im.eventually(func() error {
		return is("the ready pods", im.value("Deployment/$NS/app", "status", "readyReplicas"), "1")
	})
	importWith(0, "")

	im.Log("a CRI-O that has stopped does not count")
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	require.NoError(im, listener.Close())
	importWith(0, idle)
}
