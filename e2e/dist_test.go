package e2e

import (
	"debug/elf"
	"debug/macho"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

// testedPlatforms leaves out darwin_amd64: each platform costs minutes to compile, and that one has no code of its own.
// The Makefile's `cross` compiles the same platforms beforehand.
const testedPlatforms = "linux_amd64,linux_arm64,linux_armv7,darwin_arm64"

// firstFlags give the image with Helm only this machine's architecture, because Helm is slow to compile too.
var firstFlags = []string{"-only", testedPlatforms, "-helm", "linux_" + runtime.GOARCH}

// buildRelease does what `make dist` does, in a checkout and after a line of shell.
func buildRelease(checkout, prelude, version, out string, flags ...string) error {
	script := prelude + `; exec go run ./packaging/dist "$@"`
	cmd := exec.Command("sh", "-c", script, "sh", "-version", version, "-out", out)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Dir = checkout
	cmd.Env = append(os.Environ(), "SOURCE_DATE_EPOCH=1780000000")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

var (
	firstRelease = sync.OnceValue(func() error {
		return buildRelease(testenv.Root(), "umask 022", "v1.0.0", filepath.Join(scratch, "dist"), firstFlags...)
	})
	nextRelease = sync.OnceValue(func() error {
		return buildRelease(testenv.Root(), ":", "v1.1.0", filepath.Join(scratch, "next"),
			"-only", "linux_"+runtime.GOARCH, "-helm", "none")
	})
)

// released returns a file of release 1.0.0, and upgrade one of 1.1.0.
func released(t testing.TB, suffix string) string {
	t.Helper()
	testenv.Need(t, testenv.Tool("nfpm"))
	require.NoError(t, firstRelease())
	return filepath.Join(scratch, "dist", "tender_1.0.0_"+suffix)
}

func upgrade(t testing.TB, suffix string) string {
	t.Helper()
	require.NoError(t, nextRelease())
	return filepath.Join(scratch, "next", "tender_1.1.0_"+suffix)
}

func contents(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func shell(t testing.TB, dir, line string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", line, "bash"}, args...)...)
	cmd.Dir = dir
	return exitsWith(t, 0, cmd)
}

func TestTwoBuildsAreIdentical(t *testing.T) {
	t.Parallel()
	sums, elsewhere := released(t, "checksums.txt"), t.TempDir()
	require.Equal(t, 22, strings.Count(shell(t, filepath.Dir(sums), `sha256sum --check "$1"`, sums), ": OK"))
	shell(t, testenv.Root(), `umask 077; tar -c --exclude=./.git --exclude=./.tools --exclude=./dist --exclude=./bin . |
			tar -x --touch --no-same-permissions -C "$1"
		ln -s "$PWD/.tools" "$1"`, elsewhere)
	require.NoError(t, buildRelease(elsewhere, "umask 077; export TZ=Asia/Tokyo", "v1.0.0", "dist", firstFlags...))
	require.Equal(t, contents(t, sums), contents(t, filepath.Join(elsewhere, "dist", filepath.Base(sums))))
}

func TestEachArchitectureIsStaticAndSyncs(t *testing.T) {
	t.Parallel()
	for name, emulator := range map[string]string{"amd64": "", "arm64": "qemu-aarch64", "armv7": "qemu-arm"} {
		b := newBox(t, cluster, registry, "")
		shell(t, b.dir, `tar -xf "$1" tender && cmp tender "$2"`, released(t, "linux_"+name+".tar.gz"),
			released(t, "linux_"+name))
		file, err := elf.Open(b.path("tender"))
		require.NoError(t, err)
		require.Nil(t, file.Section(".interp"))
		require.NoError(t, file.Close())

		b.push("1", configMap("a", name))
		cmd := b.command("run", "--once")
		cmd.Path = b.path("tender")
		if emulator != "" {
			cmd.Args = []string{emulator, cmd.Path, "run", "--once"}
			cmd.Path = testenv.NeedProgram(t, emulator)
		}
		exitsWith(t, 0, cmd)
		require.Equal(t, name, b.value("ConfigMap/$NS/a", "data", "v"))
	}
}

func TestTheReleaseHasACommandLineForMacOS(t *testing.T) {
	t.Parallel()
	program := released(t, "darwin_arm64")
	shell(t, t.TempDir(), `tar -xf "$1.tar.gz" && cmp tender "$1" && test -s NOTICES -a ! -e tender.service`, program)
	file, err := macho.Open(program)
	require.NoError(t, err)
	defer file.Close()
	require.Equal(t, macho.CpuArm64, file.Cpu)
}

func TestTheImageAndTheSBOM(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// oras follows the index to each platform, and checks every digest on the way.
	for platform, name := range map[string]string{
		"linux/amd64": "amd64", "linux/arm64": "arm64", "linux/arm/v7": "armv7",
	} {
		shell(t, dir, `"$1" cp --from-oci-layout "$2:1.0.0" --platform "$3" "$4" --to-plain-http
			"$5" export "$4" - | tar -x; cmp opt/tender/tender "$6"`,
			testenv.NeedProgram(t, "oras"), released(t, "image.tar"), platform, registry.Host+"/image:"+name,
			testenv.NeedProgram(t, "crane"), released(t, "linux_"+name))
	}
	require.Greater(t, strings.Count(contents(t, filepath.Join(dir, "etc/ssl/certs/ca-certificates.crt")),
		"BEGIN CERTIFICATE"), 100)

	var sbom struct {
		BOMFormat  string
		Components []struct{ PURL string }
	}
	require.NoError(t, json.Unmarshal([]byte(contents(t, released(t, "sbom.cdx.json"))), &sbom))
	require.Equal(t, "CycloneDX", sbom.BOMFormat)
	require.Regexp(t, `pkg:golang/stdlib@1\..*pkg:golang/go.etcd.io/bbolt@v`, fmt.Sprint(sbom.Components))
}

func TestTheImageWithHelm(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	shell(t, b.dir, `"$1" cp --from-oci-layout "$2:1.0.0" --platform "$3" "$4" --to-plain-http
		"$5" export "$4" - | tar -x; cmp opt/tender/tender "$6"; ln -s opt/tender bin`,
		testenv.NeedProgram(t, "oras"), released(t, "image-helm.tar"), "linux/"+runtime.GOARCH,
		registry.Host+"/image:helm", testenv.NeedProgram(t, "crane"), released(t, "linux_"+runtime.GOARCH))
	require.Contains(t, contents(t, b.path("bin/helm.LICENSE")), "The Kubernetes Authors")
	require.Contains(t, contents(t, b.path("bin/helm.NOTICES")), "==== github.com/Masterminds/sprig/v3")
	version := shell(t, b.dir, `bin/helm version --template '{{.Version}}'`)
	require.Contains(t, contents(t, released(t, "sbom-helm.cdx.json")), `"pkg:golang/helm.sh/helm/v4@`+version+`"`)

	b.pushFiles("1", chart("app", "1.0.0", files{"templates/a.yaml": configMap("a", "{{ .Chart.Name }}")}))
	cmd := b.command("run", "--once")
	cmd.Path = b.path("bin/tender")
	cmd.Env = append(cmd.Env, "PATH="+b.path("bin"))
	exitsWith(t, 0, cmd)
	require.Equal(t, "app", b.value("ConfigMap/$NS/a", "data", "v"))
}

// RealNode includes the programs that this test runs: rpm, groff, bash-completion, fish and zsh.
func TestThePackagesManualsAndCompletion(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	for name, arch := range map[string]string{"amd64": "x86_64", "arm64": "aarch64", "armv7": "armv7hl"} {
		listed := shell(t, b.dir, `rpm --dbpath "$PWD/rpm" -qp --list --qf '%{VERSION} %{ARCH}\n' "$1"`,
			released(t, name+".rpm"))
		require.Subset(t, strings.Split(listed, "\n"), []string{
			"1.0.0 " + arch, "/usr/bin/tender", "/usr/lib/systemd/system/tender.service",
			"/usr/share/man/man1/tender.1.gz", "/usr/share/tender/config.schema.json",
			"/usr/share/tender/channel.schema.json",
		})
	}
	require.Equal(t, "armhf\n", shell(t, b.dir, `dpkg-deb --field "$1" Architecture`, released(t, "armhf.deb")))
	shell(t, b.dir, `dpkg -x "$1" .`, released(t, runtime.GOARCH+".deb"))

	require.Empty(t, shell(t, b.dir, `for page in usr/share/man/man1/*; do zcat "$page" | groff -man -ww -z; done`))
	require.Regexp(t, `--static-pod FOLDER\s+run as a static pod`,
		shell(t, b.dir, `zcat usr/share/man/man1/tender-install.1.gz | groff -man -Tascii -P-cbou`))

	requireCompletion(t, b)
}

// completionDrivers have a shell complete the command line in $1, with the package that is unpacked in $PWD.
var completionDrivers = map[string]string{
	"bash": `bash -c '. /usr/share/bash-completion/bash_completion; . usr/share/bash-completion/completions/tender
		COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		__start_tender 2>/dev/null; echo "${COMPREPLY[@]}"' bash "$1"`,
	"fish": `fish -c 'source usr/share/fish/vendor_completions.d/tender.fish; complete -C $argv[1]' "$1"`,
	// zsh completes only on a terminal.
	"zsh": `timeout 60 zsh -c 'zmodload zsh/zpty; zpty z zsh -f
		zpty -w z "fpath=($PWD/usr/share/zsh/vendor-completions \$fpath); autoload compinit; compinit -u"
		zpty -w z "$1"$'"'\t\001'"'"echo got:\$((6*7)) "; zpty -r z out "*got:42*"$'"'\n'"'
		print -r -- "${out##*got:42}"' zsh "$1"`,
}

func requireCompletion(t *testing.T, b *box) {
	const setUp = `export PATH=$PWD/usr/bin:$PATH HOME=$PWD TENDER_CONFIG=config.yaml; `
	for line, want := range map[string]string{
		"tender doc": "doctor", "tender sync --no": "--now", "tender status bo": b.name, "tender diff -o js": "json",
		"tender channel adv": "advance", "tender import config.y": "config.yaml",
	} {
		for name, driver := range completionDrivers {
			// bash leaves file names to readline, which does not run here.
			if name != "bash" || want != "config.yaml" {
				require.Contains(t, shell(t, b.dir, setUp+driver, line), want, "%s: %s", name, line)
			}
		}
	}
}
