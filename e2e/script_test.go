package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tender-edge/tender/internal/testenv"
)

// TestScripts runs testdata/script. Each script has $NAME for its bundle,
// repository and Namespace, the key pair $KEY and $PUB, the folder $EXAMPLES, and these commands:
//
//	exits CODE PROGRAM ARG...   exec, with an exact exit code
//	config [PAIRS]              write config.yaml, with more bundle settings
//	expand FILE                 put the environment's values into a file
//	writes COUNT|any            the API writes since the last call
//	tarentry FILE NAME          write a tar with one entry of that name
//	capture VARIABLE            keep standard output
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, Setup: setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "config": writeConfig, "expand": expand, "writes": writes, "tarentry": tarEntry,
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
		},
	})
}

type audit struct {
	user testenv.User
	seen int
}

func setUpScript(env *testscript.Env) error {
	user := cluster.NewAgent()
	name := fmt.Sprint("script", boxes.Add(1))
	agent, agentErr := user.Kubeconfig()
	admin, adminErr := cluster.NewAgent().Kubeconfig()
	env.Values["audit"] = &audit{user: user}
	for key, value := range map[string]string{
		"PATH": filepath.Dir(binary) + ":" + testenv.Bin() + ":" + env.Getenv("PATH"), "HOME": env.WorkDir,
		"NAME": name, "REPO": registry.Host + "/" +
			name, "STORAGE": registry.Storage, "KEY": privateKey, "PUB": publicKey,
		"EXAMPLES": filepath.Join(testenv.Root(), "examples"), "KUBECONFIG": admin, "AGENT": agent,
		"TENDER_CONFIG": "config.yaml", "COSIGN_PASSWORD": "",
		// A proxy at a closed loopback port keeps cosign from asking Sigstore's public services.
		"HTTPS_PROXY": "http://127.0.0.1:1",
	} {
		env.Setenv(key, value)
	}
	return errors.Join(agentErr, adminErr)
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func writeConfig(ts *testscript.TestScript, _ bool, args []string) {
	text := `site: test
stateDir: state
kubeconfig: $AGENT
keys: [$PUB]
defaults: {name: $NAME, url: "oci://$REPO:stable", namespace: $NAME, createNamespace: true}
bundles:
- {` + strings.Join(args, " ") + "}\n"
	ts.Check(os.WriteFile(ts.MkAbs("config.yaml"), []byte(os.Expand(text, ts.Getenv)), 0o600))
}

func expand(ts *testscript.TestScript, _ bool, args []string) {
	for _, file := range args {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}

func writes(ts *testscript.TestScript, _ bool, args []string) {
	a := ts.Value("audit").(*audit)
	all, err := a.user.Writes()
	ts.Check(err)
	fresh := all[a.seen:]
	a.seen = len(all)
	if args[0] != "any" && strconv.Itoa(len(fresh)) != args[0] {
		ts.Fatalf("want %s writes, got %v", args[0], fresh)
	}
}

func tarEntry(ts *testscript.TestScript, _ bool, args []string) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	ts.Check(errors.Join(w.WriteHeader(&tar.Header{Name: args[1]}), w.Close()))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), out.Bytes(), 0o600))
}
