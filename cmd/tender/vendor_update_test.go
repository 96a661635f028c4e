package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestVendorTakesALowerVersionOnlyIfItIsNamed(t *testing.T) {
	r := newVendorRig(t)
	r.publish("web", "1.0.0", "1.1.0")
	r.expect("web apps/web --repo REPO --version 1.x", "Added web 1.1.0")
	require.NoError(t, os.Remove("www/web-1.1.0.tgz"))
	r.index()
	r.refuse(exitFailure, "apps/web --update", "1.0.0", "1.1.0")
	r.refuse(exitFailure, "web apps/web --repo "+r.startServer(nil, r.serve).URL, "1.0.0", "1.1.0")
	r.expect("apps/web --version 1.0.0", "Updated web 1.1.0 1.0.0")
}

func TestVendorRefusesATagThatMovedBackOrToAnotherChart(t *testing.T) {
	r := newVendorRig(t, testenv.Tool("crane"))
	host := r.startRegistry(testenv.RegistryOptions{}).Host
	tag := func(name, version, as string) {
		r.run("helm push --plain-http " + r.pack(testChart{name: name, version: version}) + " oci://" + host + "/all")
		r.run("crane copy " + host + "/all/" + name + ":" + version + " " + host + "/web-ha:" + as)
	}
	tag("web-ha", "1.1.0", "latest")
	r.expect("oci://"+host+"/web-ha:latest apps/latest", "Added web-ha latest")
	tag("web-ha", "1.0.0", "latest")
	r.refuse(exitFailure, "apps/latest --update", "1.0.0", "1.1.0")

	tag("web-ha", "1.1.0", "1.1.0")
	r.expect("oci://"+host+"/web-ha apps/web", "Added web-ha 1.1.0")
	tag("web", "1.2.0", "1.2.0")
	r.refuse(exitFailure, "apps/web --update", "web 1.2.0")
}

func TestVendorVerifiesADownloadWhateverTheLockSays(t *testing.T) {
	r := newVendorRig(t, testenv.OnPath("gpg", "gpgconf"))
	r.pack(testChart{name: "web", version: "1.0.0"}, r.newPGPKey("publisher")...)
	r.index()
	r.expect("web apps/web --repo REPO --keyring publisher.asc", "Added web 1.0.0")
	require.NoError(t, os.RemoveAll("apps/web/vendor"))
	r.expect("apps/web", "Restored web 1.0.0")

	r.publish("web", "1.1.0")
	r.edit(webLock, r.lock().Chart.Digest, chartfolder.Digest([]byte(r.read("www/web-1.1.0.tgz"))))
	r.edit(webLock, "1.0.0", "1.1.0")
	r.refuse(exitFailure, "apps/web", "provenance")
}
