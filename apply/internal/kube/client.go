// Package kube is the only code that talks to the API server.
//
// It sends and reads plain JSON. client-go's typed clients and its discovery package link every built-in API type,
// which would double the binary.
//
// connection.go sends requests, and fault.go classifies their errors. read.go, watch.go and write.go handle objects
// of any kind, and ownership.go edits their managedFields. The other methods of Client each answer one question
// about a built-in kind.
package kube

import (
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/health"
)

// Manager is the field manager of tender's writes.
const Manager = "tender"

// Client reads and writes the objects of one cluster. A copy shares the connection, and can have its own User and
// Rules.
type Client struct {
	connection
	// Rules judge the health of the objects that are read.
	Rules health.Rules
}

// New returns a Client. It makes no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.WarningHandler = rest.NoWarnings{}
	config.WarningHandlerWithContext = nil
	if config.QPS == 0 {
		// The limiter bounds the load, and the server answers 429 when it is overloaded.
		config.QPS = -1
	}
	config.Wrap(newDateReader)
	config.Wrap(newLimiter)
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{connection: connection{rest: client, lastAnswer: &atomic.Int64{}}}, nil
}
