package containerd_test

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	content "github.com/containerd/containerd/api/services/content/v1"
	diff "github.com/containerd/containerd/api/services/diff/v1"
	images "github.com/containerd/containerd/api/services/images/v1"
	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	leases "github.com/containerd/containerd/api/services/leases/v1"
	snapshots "github.com/containerd/containerd/api/services/snapshots/v1"
	"github.com/containerd/containerd/api/types"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/tender-edge/tender/internal/artifact/containerd"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/problem"
)

// The stubs of containerd have no constants for the names of methods. The server looks each name up in the stubs.
const (
	contentService   = "/containerd.services.content.v1.Content/"
	imagesService    = "/containerd.services.images.v1.Images/"
	leasesService    = "/containerd.services.leases.v1.Leases/"
	snapshotsService = "/containerd.services.snapshots.v1.Snapshots/"
	applyMethod      = "/containerd.services.diff.v1.Diff/Apply"
	pluginsMethod    = "/containerd.services.introspection.v1.Introspection/Plugins"
)

const snapshotter = "overlayfs"

var (
	blob      = registry.Descriptor{MediaType: "a/type", Digest: "sha256:blob", Size: 5}
	typedBlob = &types.Descriptor{MediaType: "a/type", Digest: "sha256:blob", Size: 5}
	layer     = containerd.Layer{Blob: blob, DiffID: "sha256:diff", ChainID: "sha256:chain", Parent: "sha256:parent"}
)

// fixture is a client that is connected to a server.
type fixture struct {
	*server
	client  *containerd.Client
	storage containerd.Storage
	// opening are the requests of containerd.New, the last of which has made lease.
	opening []request
	lease   string
}

func connect(t *testing.T) *fixture {
	f := &fixture{server: startServer(t)}
	f.storage = containerd.Storage{Snapshotter: snapshotter, Blobs: t.TempDir(), Snapshots: t.TempDir()}
	f.respond(cri.ImageService_ImageFsInfo_FullMethodName, &cri.ImageFsInfoResponse{
		ImageFilesystems: []*cri.FilesystemUsage{
			{Timestamp: 1, FsId: &cri.FilesystemIdentifier{Mountpoint: f.storage.Snapshots}},
		},
	})
	plugin := func(kind, id, root string) *introspection.Plugin {
		return &introspection.Plugin{Type: kind, ID: id, Exports: map[string]string{"other": "x", "root": root}}
	}
	f.respond(pluginsMethod, &introspection.PluginsResponse{Plugins: []*introspection.Plugin{
		plugin("io.containerd.content.v1", "content", f.storage.Blobs),
		plugin("io.containerd.snapshotter.v1", snapshotter, f.storage.Snapshots),
		plugin("io.containerd.snapshotter.v1", "native", "/native"),
	}})
	conn, err := net.Dial("unix", f.socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	f.client, err = containerd.New(t.Context(), conn, "owner")
	require.NoError(t, err)
	f.opening = f.take()
	f.lease = f.opening[len(f.opening)-1].message.(*leases.CreateRequest).ID
	return f
}

func (f *fixture) addResource(kind, id string) call {
	resource := &leases.Resource{ID: id, Type: kind}
	return call{leasesService + "AddResource", &leases.AddResourceRequest{ID: f.lease, Resource: resource}}
}

func deleteLease(id string) call {
	return call{leasesService + "Delete", &leases.DeleteRequest{ID: id, Sync: true}}
}

func TestNewFindsTheStorageAndTakesALease(t *testing.T) {
	f := connect(t)
	require.Equal(t, f.storage, f.client.Storage)
	const expireLabel = "containerd.io/gc.expire"
	expiry := f.opening[len(f.opening)-1].message.(*leases.CreateRequest).Labels[expireLabel]
	_, err := time.Parse(time.RFC3339, expiry)
	require.NoError(t, err)
	require.NotEmpty(t, f.lease)
	filters := []string{"type==io.containerd.content.v1", "type==io.containerd.snapshotter.v1"}
	requireCalls(t, f.opening,
		call{cri.ImageService_ImageFsInfo_FullMethodName, &cri.ImageFsInfoRequest{}},
		call{pluginsMethod, &introspection.PluginsRequest{Filters: filters}},
		call{leasesService + "Create", &leases.CreateRequest{
			ID: f.lease, Labels: map[string]string{expireLabel: expiry},
		}})
}

func TestAContainerdWithNoCRIIsRefused(t *testing.T) {
	s := startServer(t)
	s.fail(cri.ImageService_ImageFsInfo_FullMethodName, codes.Unimplemented, "unknown service")
	_, err := containerd.Locate(t.Context(), s.socket)
	require.True(t, problem.Is(err, problem.RuntimeUnreachable), err)
	require.Contains(t, problem.From(err, "").Hint, "containerdSocket")
}

func TestOnlyTheOwnersLeasesAreDeleted(t *testing.T) {
	f := connect(t)
	leftover := f.lease + "-killed"
	f.respond(leasesService+"List", &leases.ListResponse{
		Leases: []*leases.Lease{{ID: "kubelet"}, {ID: f.lease}, {ID: leftover}},
	})
	require.NoError(t, f.client.DropLeftovers(t.Context()))
	requireCalls(t, f.take(), call{leasesService + "List", &leases.ListRequest{}}, deleteLease(leftover))

	f.client.Close(t.Context())
	requireCalls(t, f.take(), deleteLease(f.lease))
}

func TestABlobIsLeasedBeforeItIsLookedFor(t *testing.T) {
	f := connect(t)
	exists, err := f.client.Hold(t.Context(), blob.Digest)
	require.NoError(t, err)
	require.True(t, exists)
	requireCalls(t, f.take(),
		f.addResource("content", blob.Digest), call{contentService + "Info", &content.InfoRequest{Digest: blob.Digest}})

	f.fail(contentService+"Info", codes.NotFound, "")
	exists, err = f.client.Hold(t.Context(), blob.Digest)
	require.NoError(t, err)
	require.False(t, exists)

	f.fail(contentService+"Info", codes.Unknown, "100% full: å")
	_, err = f.client.Hold(t.Context(), blob.Digest)
	require.True(t, problem.Is(err, problem.RuntimeUnreachable), err)
	require.ErrorContains(t, err, "100% full: å")
}

func TestABlobIsWrittenInChunksAndCommitted(t *testing.T) {
	f := connect(t)
	fill := func(out io.Writer) error {
		_, first := io.WriteString(out, "abc")
		_, second := io.WriteString(out, "de")
		return errors.Join(first, second)
	}
	chunk := func(action content.WriteAction, offset int64, data string) call {
		return call{contentService + "Write", &content.WriteContentRequest{
			Action: action, Ref: f.lease + "-" + blob.Digest, Total: blob.Size, Expected: blob.Digest,
			Offset: offset, Data: []byte(data),
		}}
	}
	require.NoError(t, f.client.Write(t.Context(), blob, fill))
	got := f.take()
	requireCalls(t, got,
		chunk(content.WriteAction_WRITE, 0, "abc"),
		chunk(content.WriteAction_WRITE, 3, "de"),
		chunk(content.WriteAction_COMMIT, 5, ""))
	require.Equal(t, []string{f.lease}, got[0].metadata.Get("containerd-lease"))

	f.fail(contentService+"Write", codes.AlreadyExists, "")
	require.NoError(t, f.client.Write(t.Context(), blob, fill))
	f.fail(contentService+"Write", codes.FailedPrecondition, "unexpected digest")
	require.Error(t, f.client.Write(t.Context(), blob, fill))
}

func TestGarbageCollectionLabelsLeaveOtherLabelsAlone(t *testing.T) {
	f := connect(t)
	update := func(digest, key, value string) call {
		return call{contentService + "Update", &content.UpdateRequest{
			Info:       &content.Info{Digest: digest, Labels: map[string]string{key: value}},
			UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"labels." + key}},
		}}
	}
	require.NoError(t, f.client.Link(t.Context(), "sha256:manifest", []registry.Descriptor{blob}))
	require.NoError(t, f.client.LinkLayers(t.Context(), "sha256:config", []containerd.Layer{layer}))
	requireCalls(t, f.take(),
		update("sha256:manifest", "containerd.io/gc.ref.content.0", blob.Digest),
		update("sha256:config", "containerd.io/gc.ref.snapshot."+snapshotter, layer.ChainID))
}

func TestAnImageIsCreatedOrElseUpdated(t *testing.T) {
	f := connect(t)
	image := &images.Image{Name: "registry.invalid/pos:1", Target: typedBlob}
	create := call{imagesService + "Create", &images.CreateImageRequest{Image: image}}
	require.NoError(t, f.client.Name(t.Context(), image.Name, blob))
	requireCalls(t, f.take(), create)

	f.fail(imagesService+"Create", codes.AlreadyExists, "")
	require.NoError(t, f.client.Name(t.Context(), image.Name, blob))
	requireCalls(t, f.take(), create, call{imagesService + "Update", &images.UpdateImageRequest{
		Image: image, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"target"}},
	}})
}

var mounts = []*types.Mount{{Type: "overlay", Source: "overlay", Options: []string{"a", "b"}}, {Type: "bind"}}

// unpack has the server extract a layer to diffID. It returns the requests, and the key of the active snapshot.
func (f *fixture) unpack(t *testing.T, diffID string) (got []request, key string, err error) {
	f.respond(snapshotsService+"Prepare", &snapshots.PrepareSnapshotResponse{Mounts: mounts})
	f.respond(applyMethod, &diff.ApplyResponse{Applied: &types.Descriptor{MediaType: "tar", Digest: diffID, Size: 9}})
	err = f.client.Unpack(t.Context(), layer, disk.Usage{})
	got = f.take()
	require.NotEmpty(t, got)
	return got, got[0].message.(*snapshots.PrepareSnapshotRequest).Key, err
}

func TestALayerIsPreparedAppliedAndCommitted(t *testing.T) {
	f := connect(t)
	got, key, err := f.unpack(t, layer.DiffID)
	require.NoError(t, err)
	require.NotEmpty(t, key)
	requireCalls(t, got,
		call{snapshotsService + "Prepare", &snapshots.PrepareSnapshotRequest{
			Snapshotter: snapshotter, Key: key, Parent: layer.Parent,
		}},
		call{applyMethod, &diff.ApplyRequest{Diff: typedBlob, Mounts: mounts, SyncFs: true}},
		call{snapshotsService + "Commit", &snapshots.CommitSnapshotRequest{
			Snapshotter: snapshotter, Name: layer.ChainID, Key: key,
		}})
}

func TestALayerWithOtherContentIsNotCommitted(t *testing.T) {
	got, _, err := connect(t).unpack(t, "sha256:other")
	require.True(t, problem.Is(err, problem.InvalidArtifact), err)
	require.Equal(t, applyMethod, got[len(got)-1].method)
}

func TestASnapshotThatAPullHasMadeMeanwhileIsUsed(t *testing.T) {
	f := connect(t)
	f.fail(snapshotsService+"Commit", codes.AlreadyExists, "")
	got, key, err := f.unpack(t, layer.DiffID)
	require.NoError(t, err)
	requireCalls(t, got[3:],
		f.addResource("snapshots/"+snapshotter, layer.ChainID),
		call{snapshotsService + "Stat", &snapshots.StatSnapshotRequest{Snapshotter: snapshotter, Key: layer.ChainID}},
		call{snapshotsService + "Remove", &snapshots.RemoveSnapshotRequest{Snapshotter: snapshotter, Key: key}})
}

func TestOnlyReadyPodsAreAskedFor(t *testing.T) {
	const method = cri.RuntimeService_ListPodSandbox_FullMethodName
	s := startServer(t)
	require.False(t, containerd.RunsPods(t.Context(), s.socket))
	ready := &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}}
	requireCalls(t, s.take(), call{method, &cri.ListPodSandboxRequest{Filter: ready}})

	s.respond(method, &cri.ListPodSandboxResponse{Items: []*cri.PodSandbox{{Id: "pod"}}})
	require.True(t, containerd.RunsPods(t.Context(), s.socket))
}
