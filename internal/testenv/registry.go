package testenv

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/google/go-containerregistry/pkg/registry"
	"golang.org/x/crypto/bcrypt"
)

// Registry is the real Distribution registry. It has no referrers API.
type Registry struct {
	// Host is its address.
	Host string
	// Storage is the folder of its blobs and tags.
	Storage string
	dir     string
	process *Process
}

// RegistryOptions make a Registry private. The zero value is open, plain HTTP.
type RegistryOptions struct {
	// Server turns TLS on, and Client then asks for that client certificate.
	Server, Client     Certificate
	Username, Password string
	// Tokens, if set, is its token service.
	Tokens *Tokens
}

// StartRegistry starts a registry that keeps its files in dir.
func StartRegistry(dir string, options RegistryOptions) (*Registry, error) {
	host, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	r := &Registry{Host: host, Storage: filepath.Join(dir, "storage"), dir: dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := r.configure(options); err != nil {
		return nil, err
	}
	return r, r.Start()
}

func (r *Registry) configure(options RegistryOptions) error {
	config := fmt.Sprintf(`version: 0.1
log: {level: error}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http:
  addr: %q
`, r.Storage, r.Host)
	if options.Server.CertFile != "" {
		config += fmt.Sprintf("  tls:\n    certificate: %q\n    key: %q\n", options.Server.CertFile,
			options.Server.KeyFile)
	}
	if options.Client.CertFile != "" {
		config += fmt.Sprintf("    clientcas: [%q]\n", options.Client.CertFile)
	}
	if options.Username != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(options.Password), bcrypt.MinCost)
		if err != nil {
			return err
		}
		file := filepath.Join(r.dir, "htpasswd")
		if err := os.WriteFile(file, fmt.Appendf(nil, "%s:%s\n", options.Username, hash), 0o600); err != nil {
			return err
		}
		config += fmt.Sprintf("auth: {htpasswd: {realm: testenv, path: %q}}\n", file)
	}
	if t := options.Tokens; t != nil {
		config += fmt.Sprintf("auth: {token: {realm: %q, service: testenv, issuer: testenv, rootcertbundle: %q}}\n",
			"https://"+t.Link.Host+"/token", t.certificate.CertFile)
	}
	return os.WriteFile(filepath.Join(r.dir, "registry.yaml"), []byte(config), 0o600)
}

// Start starts the registry again after Stop, at the same address.
func (r *Registry) Start() error {
	path, err := Program("docker-registry")
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "serve", filepath.Join(r.dir, "registry.yaml"))
	// It reads REGISTRY_* variables as config, and version 3 exports traces by default.
	cmd.Env = []string{"OTEL_TRACES_EXPORTER=none", "GOGC=" + os.Getenv("GOGC")}
	if r.process, err = Start(cmd, filepath.Join(r.dir, "registry.log")); err != nil {
		return err
	}
	return r.process.await(func() error {
		conn, err := net.Dial("tcp", r.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Stop kills the registry. Its content stays.
func (r *Registry) Stop() { r.process.Stop(os.Kill) }

// CollectGarbage runs the registry's own collector, which deletes untagged manifests.
// The registry is down meanwhile.
func (r *Registry) CollectGarbage() error {
	path, err := Program("docker-registry")
	if err != nil {
		return err
	}
	r.Stop()
	cmd := exec.Command(path, "garbage-collect", "--delete-untagged", filepath.Join(r.dir, "registry.yaml"))
	cmd.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("garbage-collect: %w: %s", err, out)
	}
	return r.Start()
}

// Call is a line of a registry's access log.
type Call struct{ Method, Path string }

var accessLine = regexp.MustCompile(`\] "([A-Z]+) (\S+) HTTP/`)

// Requests returns every request that the registry has answered, in order.
func (r *Registry) Requests() (all []Call) {
	for _, match := range accessLine.FindAllStringSubmatch(r.process.Log(), -1) {
		all = append(all, Call{match[1], match[2]})
	}
	return all
}

// BlobFile returns where the registry keeps a blob, for tests that alter it.
func (r *Registry) BlobFile(digest string) string {
	hex := digest[len("sha256:"):]
	return filepath.Join(r.Storage, "docker/registry/v2/blobs/sha256", hex[:2], hex, "data")
}

// EmbeddedRegistry starts go-containerregistry's in-memory registry, which has
// the referrers API and needs no program.
func EmbeddedRegistry() *httptest.Server {
	return httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)),
		registry.WithReferrersSupport(true)))
}
