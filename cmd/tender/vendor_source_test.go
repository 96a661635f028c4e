package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/testenv"
)

func (r *vendorRig) startServer(secure *tls.Config, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.Cleanup(server.Close)
	server.TLS = secure
	if secure == nil {
		server.Start()
	} else {
		server.StartTLS()
	}
	return server
}

func TestVendorSendsALoginOnlyWhereHelmWould(t *testing.T) {
	r := newVendorRig(t)
	r.publish("web", "1.0.0")
	var loginsElsewhere atomic.Int32
	storage := r.startServer(nil, func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "" {
			loginsElsewhere.Add(1)
		}
		r.serve(w, req)
	})
	private := r.startServer(nil, func(w http.ResponseWriter, req *http.Request) {
		switch user, password, _ := req.BasicAuth(); {
		case user != "ann" || password != "hunter2":
			http.Error(w, "wrong password "+password, http.StatusUnauthorized)
		case strings.HasSuffix(req.URL.Path, ".tgz"):
			http.Redirect(w, req, storage.URL+req.URL.Path, http.StatusFound)
		default:
			r.serve(w, req)
		}
	})
	r.refuse(exitFailure, "web apps/web --repo "+private.URL, "helm repo add")
	add := "helm repo add private " + private.URL + "/ --username ann --password hunter2 --force-update"
	r.run(add)
	r.expect("web apps/web --repo "+private.URL, "Added web 1.0.0")
	r.run("helm repo index www --url " + storage.URL)
	r.expect("private/web apps/by-name", "Added web 1.0.0")
	assert.Zero(t, loginsElsewhere.Load())
	r.run(add + " --pass-credentials")
	r.expect("private/web apps/passed", "Added web 1.0.0")
	assert.EqualValues(t, 1, loginsElsewhere.Load())

	r.write("repositories.yaml", "repositories: [{name: private, url: '"+
		strings.Replace(private.URL, "://", "://ann:hunter2@", 1)+"?token=hunter2'}]\n")
	r.expect("private/web apps/in-url", "Added web 1.0.0")
	assert.NotContains(t, fmt.Sprint(r.snapshot()), "hunter2")
	r.edit("repositories.yaml", "ann:hunter2", "ann:hunter3")
	assert.NotContains(t, r.refuse(exitFailure, "apps/web --update", "401"), "hunter")
	r.write("repositories.yaml", "repositories: hunter2\n")
	assert.NotContains(t, r.refuse(exitFailure, "apps/web --update", "repositories.yaml"), "hunter")
}

func TestVendorUsesHelmsCertificatesAndRetries(t *testing.T) {
	r := newVendorRig(t)
	r.publish("web", "1.0.0")
	certificate, err := testenv.NewCertificate(t.TempDir(), "both")
	require.NoError(t, err)
	pair, err := tls.LoadX509KeyPair(certificate.CertFile, certificate.KeyFile)
	require.NoError(t, err)
	clients := x509.NewCertPool()
	clients.AddCert(pair.Leaf)
	secure := &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	var faults atomic.Int32
	server := r.startServer(secure, func(w http.ResponseWriter, req *http.Request) {
		switch fault := faults.Add(-1); {
		case fault == 1:
			w.WriteHeader(http.StatusBadGateway)
		case fault == 0:
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "apiVersion:")
		case strings.HasPrefix(req.URL.Path, "/moved/"):
			http.Redirect(w, req, r.server.URL+"/index.yaml", http.StatusFound)
		default:
			r.serve(w, req)
		}
	})
	flags := fmt.Sprintf(" --ca-file %[1]s --cert-file %[1]s --key-file %s", certificate.CertFile, certificate.KeyFile)
	r.refuse(exitFailure, "web apps/web --repo "+server.URL, "--ca-file")
	r.expect("web apps/flags --repo "+server.URL+flags, "Added web 1.0.0")
	r.refuse(exitFailure, "web apps/web --repo "+server.URL+"/moved"+flags, "HTTPS")
	r.run("helm repo add private " + server.URL + flags)
	faults.Store(2)
	r.expect("web apps/web --repo "+server.URL, "Added web 1.0.0")

	upgrade := r.startServer(nil, func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, server.URL+req.URL.Path, http.StatusMovedPermanently)
	})
	r.expect("web apps/upgraded --repo "+upgrade.URL+flags, "Added web 1.0.0")
}

func TestVendorReadsARegistry(t *testing.T) {
	r := newVendorRig(t, testenv.Tool("crane"))
	registry := r.startRegistry(testenv.RegistryOptions{Username: "ann", Password: "hunter2"})
	charts := "oci://" + registry.Host + "/charts"
	push := func(c testChart) { r.run("helm push --plain-http " + r.pack(c) + " " + charts) }
	r.refuse(exitFailure, charts+"/web apps/web", "helm registry login")
	r.run("helm registry login --plain-http " + registry.Host + " --username ann --password hunter2")
	for _, version := range []string{"1.0.0", "v1.1.0+build.7", "1.2.0-rc.1"} {
		push(testChart{name: "web", version: version})
	}
	r.expect(charts+"/web apps/newest", "Added web v1.1.0+build.7")
	r.expect(charts+"/web:v1.1.0_build.7 apps/tag", "Added web v1.1.0+build.7")
	r.expect("web apps/short --repo "+charts+" --version 1.1.0", "Added web v1.1.0+build.7")
	r.refuse(exitFailure, charts+"/web:1.0.5 apps/web", "1.0.0, v1.1.0+build.7")
	r.expect(charts+"/web:1.0.0 apps/web --version 1.x", "Added web 1.0.0")
	assert.Equal(t, "1.x", r.spec().Version)
	first := r.lock().Chart
	assert.NotContains(t, fmt.Sprint(r.snapshot()), "hunter2")

	login := r.read("logins.json")
	r.write("logins.json", `{"credsStore": "test"}`)
	r.refuse(exitFailure, charts+"/web apps/helper", "logins.json")
	r.write("bin/docker-credential-test", "#!/bin/sh\n"+`echo '{"Username": "ann", "Secret": "hunter2"}'`)
	require.NoError(t, os.Chmod("bin/docker-credential-test", 0o700))
	t.Setenv("PATH", r.dir+"/bin:"+os.Getenv("PATH"))
	r.expect(charts+"/web:1.0.0 apps/helper", "Added web 1.0.0")

	// From here on, only Docker has the login.
	r.write(os.Getenv("DOCKER_CONFIG")+"/config.json", login)
	require.NoError(t, os.Remove("logins.json"))
	push(testChart{name: "web", version: "1.0.0", value: "replaced"})
	require.NoError(t, os.RemoveAll("apps/web/vendor"))
	r.expect("apps/web", "Restored web 1.0.0")
	assert.Equal(t, first.Digest, chartfolder.Digest([]byte(r.read("apps/web/vendor/web-1.0.0.tgz"))))
	r.expect(charts+"/web@"+first.Manifest+" apps/digest", "Added web 1.0.0")
	r.refuse(exitFailure, "apps/digest --update", first.Digest)
	r.refuse(exitUsage, charts+"/web@"+first.Manifest+" apps/other --version 2.x", "1.0.0")
	repository := registry.Host + "/charts/web"
	r.run("crane delete " + repository + "@" + first.Manifest)
	require.NoError(t, os.RemoveAll("apps/web/vendor"))
	r.refuse(exitFailure, "apps/web", first.Digest)

	r.run("crane tag " + repository + ":1.0.0 latest")
	r.expect(charts+"/web:latest apps/latest", "Added web latest")
	r.run("crane tag " + repository + ":1.2.0-rc.1 latest")
	r.expect("apps/latest", "Unchanged web latest")
	r.expect("apps/latest --update", "Updated web latest latest")

	r.run("crane tag " + repository + ":1.0.0 9.0.0")
	r.refuse(exitFailure, charts+"/web:9.0.0 apps/other", "web 1.0.0")
	r.run("crane copy " + repository + ":1.0.0 " + registry.Host + "/charts/db:1.0.0")
	r.refuse(exitFailure, charts+"/db apps/other", "web 1.0.0")
	digest := chartfolder.Digest([]byte(r.read("www/web-1.0.0.tgz")))
	r.write(registry.BlobFile(digest), strings.Repeat("x", len(r.read("www/web-1.0.0.tgz"))))
	r.refuse(exitFailure, charts+"/web:1.0.0 apps/other", digest)
}

func TestVendorFollowsAnIndexOrADependencyToARegistry(t *testing.T) {
	r := newVendorRig(t)
	charts := "oci://" + r.startRegistry(testenv.RegistryOptions{}).Host + "/charts"
	r.publish("db", "1.0.0")
	r.run("helm push --plain-http www/db-1.0.0.tgz " + charts)
	r.edit("www/index.yaml", "db-1.0.0.tgz", charts+"/db:1.0.0")
	r.expect("db apps/db --repo REPO", "Added db 1.0.0")
	r.write(webSpec, "chart: ./chart\n")
	r.writeChart("apps/web/chart", testChart{name: "web", version: "1.0.0",
		metadata: "dependencies: [{name: db, version: 1.x, repository: '" + charts + "'}]\n"})
	r.expect("apps/web", "Added db 1.0.0")
	assert.Equal(t, charts+"/db", r.lock().Dependencies[0].Source)
}

func TestVendorVerifiesCosignSignatures(t *testing.T) {
	r := newVendorRig(t, testenv.Tool("cosign2", "cosign3"))
	host := r.startRegistry(testenv.RegistryOptions{}).Host
	push := func(version string) string {
		r.run("helm push --plain-http " + r.pack(testChart{name: "web", version: version}) + " oci://" + host)
		return " " + host + "/web:" + version
	}
	r.run("cosign2 generate-key-pair")
	r.run("cosign2 generate-key-pair --output-key-prefix other")
	const sign = " sign --yes --tlog-upload=false --key "
	first := push("1.0.0")
	r.refuse(exitFailure, "oci://"+host+"/web apps/web --verify-key cosign.pub", "web:1.0.0")
	r.expect("oci://"+host+"/web apps/web", "Added web 1.0.0")
	r.write("other.json", "{}")
	r.run("cosign2 attest --yes --tlog-upload=false --key cosign.key --predicate other.json" + first)
	r.refuse(exitFailure, "apps/web --verify-key cosign.pub")
	r.run("cosign2" + sign + "cosign.key" + first)
	r.refuse(exitFailure, "apps/web --verify-key other.pub", "other.pub")
	r.refuse(exitFailure, "apps/web --verify-key cosign.key", "private key")
	r.expect("apps/web --verify-key cosign.pub", "Unchanged web 1.0.0")
	assert.Equal(t, chartfolder.Verify{Key: "cosign.pub"}, r.spec().Verify)
	assert.Equal(t, r.read("cosign.pub"), r.read("apps/web/cosign.pub"))

	second := push("1.1.0")
	r.refuse(exitFailure, "apps/web --update", "web:1.1.0")
	r.run("cosign3" + sign + "other.key --use-signing-config=false" + second)
	r.refuse(exitFailure, "apps/web --update", "cosign.pub")
	r.run("cosign3" + sign + "cosign.key --use-signing-config=false" + second)
	r.expect("apps/web --update", "Updated web 1.0.0 1.1.0")
	r.refuse(exitUsage, "web apps/web --repo REPO", "verify.key")
}

// newPGPKey writes NAME.gpg and NAME.asc, and returns the flags with which Helm signs with that key.
func (r *vendorRig) newPGPKey(name string) []string {
	home, err := os.MkdirTemp("", "gpg") // the agent's socket needs a short path
	require.NoError(r, err)
	defer os.RemoveAll(home)
	defer r.run("gpgconf --homedir " + home + " --kill all")
	gpg := "gpg --homedir " + home + " --batch --pinentry-mode loopback --passphrase= "
	r.run(gpg + "--quick-generate-key " + name + " rsa2048 sign never")
	r.run(gpg + "--output " + name + ".secret --export-secret-keys")
	r.run(gpg + "--output " + name + ".gpg --export")
	r.run(gpg + "--output " + name + ".asc --armor --export")
	return []string{"--sign", "--key", name, "--keyring", name + ".secret"}
}

func TestVendorVerifiesProvenance(t *testing.T) {
	r := newVendorRig(t, testenv.OnPath("gpg", "gpgconf"), testenv.Tool("helm3"))
	charts := "oci://" + r.startRegistry(testenv.RegistryOptions{}).Host
	signed := r.newPGPKey("publisher")
	r.newPGPKey("other")
	r.write("both.gpg", r.read("other.gpg")+r.read("publisher.gpg"))
	r.run("helm push --plain-http " + r.pack(testChart{name: "web", version: "1.0.0"}, signed...) + " " + charts)
	r.index()
	for i, chart := range []string{"web --repo REPO", charts + "/web"} {
		for _, keyring := range []string{"publisher.gpg", "publisher.asc", "both.gpg"} {
			r.expect(fmt.Sprint(chart, " apps/", i, keyring, " --keyring ", keyring), "Added web 1.0.0")
		}
		r.refuse(exitFailure, chart+" apps/web --keyring other.gpg", "other.gpg")
		r.refuse(exitFailure, chart+" apps/web --keyring publisher.secret", "private key")
	}

	// A key that is named by an edit of the file counts at once, and then no longer needs the network.
	r.expect("web apps/web --repo REPO", "Added web 1.0.0")
	r.write(webSpec, r.read(webSpec)+"verify: {keyring: key.asc}\n")
	r.refuse(exitFailure, "apps/web", "key.asc")
	r.write("apps/web/key.asc", r.read("other.asc"))
	r.refuse(exitFailure, "apps/web", "key.asc")
	r.write("apps/web/key.asc", r.read("publisher.asc"))
	r.expect("apps/web", "Unchanged web 1.0.0")
	requests := r.requests.Load()
	r.expect("apps/web", "Unchanged web 1.0.0")
	assert.Equal(t, requests, r.requests.Load())

	r.publish("web", "1.1.0")
	r.run("helm push --plain-http www/web-1.1.0.tgz " + charts)
	r.refuse(exitFailure, "apps/web --update", "1.1.0")
	r.refuse(exitFailure, "apps/1publisher.gpg --update", "1.1.0")
	r.write("www/web-1.1.0.tgz.prov", r.read("www/web-1.0.0.tgz.prov"))
	r.refuse(exitFailure, "apps/web --update", "1.1.0")
	r.edit("www/web-1.1.0.tgz.prov", r.lock().Chart.Digest, chartfolder.Digest([]byte(r.read("www/web-1.1.0.tgz"))))
	r.refuse(exitFailure, "apps/web --update", "key.asc")
	r.run("helm3 package src/web -d www", signed...)
	r.index()
	r.expect("apps/web --update", "Updated web 1.0.0 1.1.0")
}
