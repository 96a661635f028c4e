// Package containerd_test checks tender's hand-written gRPC client against the stubs that are generated from
// containerd's and the CRI's API. It is in this module so that the stubs and grpc-go stay out of tender's go.mod.
package containerd_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
)

// request is one message that the server has received.
type request struct {
	method   string
	message  proto.Message
	metadata metadata.MD
}

// server is a real gRPC server that decodes each request with the generated type of its method, and records it.
type server struct {
	socket string

	mu       sync.Mutex
	requests []request
	// responses and failures are by method. Any other method gets an empty response.
	responses map[string]proto.Message
	failures  map[string]error
}

func startServer(t *testing.T) *server {
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "grpc-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &server{
		socket:    filepath.Join(dir, "socket"),
		responses: map[string]proto.Message{},
		failures:  map[string]error{},
	}
	listener, err := net.Listen("unix", s.socket)
	require.NoError(t, err)
	grpcServer := grpc.NewServer(grpc.UnknownServiceHandler(s.handle))
	go func() { _ = grpcServer.Serve(listener) }()
	t.Cleanup(grpcServer.Stop)
	return s
}

func (s *server) respond(method string, response proto.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.responses[method] = response
}

func (s *server) fail(method string, code codes.Code, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[method] = status.Error(code, message)
}

func (s *server) handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	received, err := receive(method, stream)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, received...)
	if err := s.failures[method]; err != nil {
		return err
	}
	if response := s.responses[method]; response != nil {
		return stream.SendMsg(response)
	}
	return stream.SendMsg(&emptypb.Empty{})
}

func receive(method string, stream grpc.ServerStream) (all []request, _ error) {
	name := protoreflect.FullName(strings.Replace(strings.TrimPrefix(method, "/"), "/", ".", 1))
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	if err != nil {
		return nil, status.Errorf(codes.Internal, "the stubs have no method %s", method)
	}
	inputName := descriptor.(protoreflect.MethodDescriptor).Input().FullName()
	input, err := protoregistry.GlobalTypes.FindMessageByName(inputName)
	if err != nil {
		return nil, err
	}
	md, _ := metadata.FromIncomingContext(stream.Context())
	for {
		message := input.New().Interface()
		if err := stream.RecvMsg(message); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, request{method, message, md})
	}
}

// take returns the requests since it was last called.
func (s *server) take() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.requests
	s.requests = nil
	return taken
}

// call is a request that a test expects.
type call struct {
	method  string
	message proto.Message
}

// requireCalls compares whole messages. A field with a wrong number or wire type makes them differ.
func requireCalls(t *testing.T, got []request, want ...call) {
	t.Helper()
	require.Len(t, got, len(want))
	for i, w := range want {
		require.Equal(t, w.method, got[i].method)
		require.True(t, proto.Equal(w.message, got[i].message),
			"%s\nwant: %s\ngot: %s", w.method, prototext.Format(w.message), prototext.Format(got[i].message))
		require.Equal(t, []string{"k8s.io"}, got[i].metadata.Get("containerd-namespace"))
	}
}
