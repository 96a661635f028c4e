package testenv

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// GitServer serves the repositories below a folder on loopback, with git's own http-backend and upload-pack.
type GitServer struct {
	// HTTPS and SSH are its addresses.
	HTTPS, SSH string
	// Over HTTPS it takes GitToken, and over SSH the key in KeyFile.
	CAFile, KeyFile, KnownHostsFile string
	// Fetches counts the requests for objects over HTTPS.
	Fetches atomic.Int64

	web      *httptest.Server
	listener net.Listener
}

// GitToken is the password of any user.
const GitToken = "a-token-for-git"

// StartGitServer serves the repositories in root, and keeps its own keys there too.
func StartGitServer(root string) (*GitServer, error) {
	s := &GitServer{KeyFile: filepath.Join(root, "deploy key 100%"), KnownHostsFile: filepath.Join(root, "known hosts")}
	if err := s.serveSSH(root); err != nil {
		return nil, err
	}
	return s, s.serveHTTPS(root)
}

// Stop ends both servers.
func (s *GitServer) Stop() {
	s.web.Close()
	_ = s.listener.Close()
}

func (s *GitServer) serveHTTPS(root string) error {
	certificate, err := NewCertificate(root, "git")
	if err != nil {
		return err
	}
	pair, err := tls.LoadX509KeyPair(certificate.CertFile, certificate.KeyFile)
	if err != nil {
		return err
	}
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
		Stderr: io.Discard,
	}
	s.web = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != GitToken {
			http.Error(w, "no entry with "+password, http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("command=fetch")) {
			s.Fetches.Add(1)
		}
		backend.ServeHTTP(w, r)
	}))
	s.web.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	s.web.StartTLS()
	s.HTTPS = s.web.Listener.Addr().String()
	s.CAFile = certificate.CertFile
	return nil
}

func newSSHKey(file string) (ssh.Signer, error) {
	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f",
		file).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("ssh-keygen: %w: %s", err, out)
	}
	text, _ := os.ReadFile(file) // an unreadable key fails to parse below
	return ssh.ParsePrivateKey(text)
}

func (s *GitServer) serveSSH(root string) error {
	host, err := newSSHKey(filepath.Join(root, "host"))
	if err != nil {
		return err
	}
	user, err := newSSHKey(s.KeyFile)
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions,
		error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, os.ErrPermission
		}
		return nil, nil
	}}
	config.AddHostKey(host)
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	go func() {
		for connection, err := s.listener.Accept(); err == nil; connection, err = s.listener.Accept() {
			go serveUploadPack(connection, config, root)
		}
	}()
	s.SSH = s.listener.Addr().String()
	line := knownhosts.Line([]string{s.SSH}, host.PublicKey())
	return os.WriteFile(s.KnownHostsFile, []byte(line+"\n"), 0o600)
}

// serveUploadPack runs upload-pack for one session, whatever program is asked for.
func serveUploadPack(connection net.Conn, config *ssh.ServerConfig, root string) {
	_, channels, others, err := ssh.NewServerConn(connection, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(others)
	for next := range channels {
		channel, requests, err := next.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(true, nil)
			if request.Type != "exec" {
				continue
			}
			_, repository, _ := strings.Cut(strings.TrimSuffix(string(request.Payload), "'"), "'")
			cmd := exec.Command("git", "upload-pack", filepath.Join(root, filepath.Clean("/"+repository)))
			cmd.Env = []string{"GIT_PROTOCOL=version=2"}
			cmd.Stdout = channel
			cmd.Stderr = channel.Stderr()
			input, _ := cmd.StdinPipe()
			go func() {
				_, _ = io.Copy(input, channel)
				_ = input.Close()
			}()
			_ = cmd.Run() // the client gets the exit code
			_, _ = channel.SendRequest("exit-status", false, []byte{0, 0, 0, byte(cmd.ProcessState.ExitCode())})
			_ = channel.Close()
		}
	}
}
