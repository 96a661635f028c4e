package watch

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// Server serves the page and the metrics of the last Status. No request reaches the registry or changes anything.
type Server struct {
	// Address is where the server listens.
	Address *net.TCPAddr

	page   overview.Page
	hosts  []string
	server *http.Server
	routes atomic.Pointer[map[string]route]
}

// route has a compressed body, which is made at the first request after each read.
type route struct {
	contentType string
	body        func() ([]byte, error)
}

// Listen starts a server. An address without a host is on loopback, because the server has no login.
// hosts are the names by which browsers may reach it. page has the settings for each page that it serves.
func Listen(address string, hosts []string, page overview.Page) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" {
		return nil, problem.Usage(fmt.Sprintf("--listen: invalid address %q", address),
			"use :PORT for this machine only, or HOST:PORT, such as 0.0.0.0:9475 for every network")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, problem.WithHint(fmt.Errorf("--listen: %w", err), "use a free port, and an address of this machine")
	}
	s := &Server{page: page, hosts: slices.Concat(hosts, []string{"localhost", cmp.Or(host, "localhost")})}
	s.Address, _ = listener.Addr().(*net.TCPAddr) // That is the type of every TCP listener's address.
	s.Show(Status{View: overview.NewView(nil, time.Time{})})
	s.server = &http.Server{
		Handler: s, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	go s.server.Serve(listener) //nolint:errcheck // it ends only by Close
	return s, nil
}

// Close stops the server.
func (s *Server) Close() { _ = s.server.Close() }

// Show replaces what the server serves.
func (s *Server) Show(status Status) {
	page := status.Page(s.page)
	s.routes.Store(&map[string]route{
		"/":          newRoute("text/html; charset=utf-8", page.Write),
		"/data.json": newRoute("application/json", page.WriteData),
		"/metrics": newRoute("text/plain; version=0.0.4; charset=utf-8", func(w io.Writer) error {
			_, err := w.Write(metricsOf(status))
			return err
		}),
	})
}

func newRoute(contentType string, write func(io.Writer) error) route {
	return route{contentType, sync.OnceValues(func() ([]byte, error) {
		var body bytes.Buffer
		w := gzip.NewWriter(&body)
		err := cmp.Or(write(w), w.Close())
		return body.Bytes(), err
	})}
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", s.page.Policy()+"; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	switch route, exists := (*s.routes.Load())[req.URL.Path]; {
	case !s.answersTo(req.Host):
		http.Error(w, "tender does not answer to this host name; allow the name with --listen-host",
			http.StatusMisdirectedRequest)
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this server is read-only", http.StatusMethodNotAllowed)
	case !exists:
		http.NotFound(w, req)
	default:
		route.serve(w, req)
	}
}

// answersTo stops DNS rebinding, in which a web page points its own host name at this server to read it.
// An IP address cannot be pointed elsewhere.
func (s *Server) answersTo(hostAndPort string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostAndPort}).Hostname(), ".")
	_, err := netip.ParseAddr(host)
	return err == nil || slices.ContainsFunc(s.hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

func (r route) serve(w http.ResponseWriter, req *http.Request) {
	compressed, err := r.body()
	var body io.Reader = bytes.NewReader(compressed)
	acceptsGzip := strings.Contains(req.Header.Get("Accept-Encoding"), "gzip")
	if err == nil && !acceptsGzip {
		body, err = gzip.NewReader(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if acceptsGzip {
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Type", r.contentType)
	_, _ = io.Copy(w, body) // The client has gone.
}
