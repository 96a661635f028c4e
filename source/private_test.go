package source_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/source"
)

func startPrivate(t *testing.T, options testenv.RegistryOptions) *site {
	t.Helper()
	testenv.Need(t, testenv.Distribution)
	registry, err := testenv.StartRegistry(t.TempDir(), options)
	require.NoError(t, err)
	t.Cleanup(registry.Stop)
	s := newSite(t, registry.Host)
	t.Setenv("DOCKER_CONFIG", s.dir)
	return s
}

func (s *site) use(registry source.Registry) {
	s.client = source.NewClient(source.Options{Registries: map[string]source.Registry{s.ref.Host: registry}})
}

func certificate(t *testing.T, name string) testenv.Certificate {
	t.Helper()
	c, err := testenv.NewCertificate(t.TempDir(), name)
	require.NoError(t, err)
	return c
}

func TestLogins(t *testing.T) {
	server := certificate(t, "server")
	key := newKey(t)
	s := startPrivate(t, testenv.RegistryOptions{Server: server, Username: "shop", Password: "hunter2"})
	s.refuses(trusting(key), problem.SourceUnreachable, "set caFile")
	anonymous := source.Registry{CAFile: server.CertFile}
	s.use(anonymous)
	s.refuses(trusting(key), problem.SourceDenied, "401")

	s.use(source.Registry{
		CAFile: server.CertFile, Username: "shop", PasswordFile: s.write("password", []byte("wrong")),
	})
	s.refuses(trusting(key), problem.SourceDenied, "401")
	s.write("password", []byte("\uFEFFhunter2\r\n")) // as Notepad saves it
	s.push(s.bundle("1", key))
	s.accepts(trusting(key))

	s.write("config.json",
		fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, s.ref.Host,
			base64.StdEncoding.EncodeToString([]byte("shop:hunter2"))))
	s.use(anonymous)
	s.accepts(trusting(key))

	s.write("config.json", fmt.Appendf(nil, `{"credHelpers": {%q: "rig"}}`, s.ref.Host))
	s.use(anonymous)
	s.refuses(trusting(key), problem.SourceDenied, "docker-credential-")
	helper := s.write("docker-credential-rig",
		[]byte("#!/bin/sh\necho '{\"Username\": \"shop\", \"Secret\": \"hunter2\"}'\n"))
	require.NoError(t, os.Chmod(helper, 0o700))
	t.Setenv("PATH", s.dir)
	s.accepts(trusting(key))
}

func TestClientCertificate(t *testing.T) {
	server := certificate(t, "server")
	client := certificate(t, "client")
	key := newKey(t)
	s := startPrivate(t, testenv.RegistryOptions{Server: server, Client: client})
	s.use(source.Registry{CAFile: server.CertFile})
	s.refuses(trusting(key), problem.SourceUnreachable, "cannot reach")

	s.use(source.Registry{CAFile: server.CertFile, CertFile: client.CertFile, KeyFile: client.KeyFile})
	s.push(s.bundle("1", key))
	s.accepts(trusting(key))
}
