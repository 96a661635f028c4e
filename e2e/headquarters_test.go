package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

// After the daemon has started, this test runs no tender command at the site.
func TestACrashIsUnderstoodAndFixedFromHeadquarters(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	c := ownCluster(t)
	r := ownRegistry(t)
	f := newTestFleet(t, c, r)
	site := onNode{f.newSite("", ""), ownNode(t, c, r).Image}
	f.release("1.0.0", site.app(forever))
	f.release("2.0.0", site.fragileApp())
	recipients := "recipients: [" + f.newRecipient("ops.key") + "]\n"
	f.publish(recipients + "bundles: [{name: pos, url: $APP:1.0.0, healthyFor: 3s}]")
	site.start()
	f.awaitSummary("1.0.0 Synced 1")
	f.runChannel(0, "advance")
	in := newInbox(t)
	watcher := f.watch(f.reports, "--channel", f.channel, "--key", "k1.pub", "--notify", in.url, "--interval", "1s")

	site.breakSite()
	f.publish(recipients + "bundles: [{name: pos, url: $APP:2.0.0, healthyFor: 3s}]")
	f.awaitSummary("1.0.0 RolledBack 1")
	f.eventually(func() error { return is("the messages", in.summary(), "failing 1") })

	require.Equal(t, dispatch.Encrypted, f.details(site.name).Evidence)
	details := f.details(site.name, "--identity", "ops.key")
	require.True(t, details.Verified)
	require.NotEmpty(t, details.Facts.Runtime)
	require.Equal(t, "2.0.0", details.Failures[0].Run.Version)
	require.Contains(t, details.Failures[0].Run.Evidence.Containers[0].Log, fatalLine)
	shown := f.run(0, f.reading("show", site.name, "--identity", "ops.key")...)
	require.Contains(t, shown, fatalLine)
	t.Log(shown, f.run(0, f.signing("support", site.name, "--wait")...))
	f.run(0, f.reading("show", site.name, "--identity", "ops.key", "--support", "support.tar.gz")...)
	require.Contains(t, shell(t, f.dir, "tar -xOf support.tar.gz"), fatalLine)
	watcher.awaitReads()
	require.Equal(t, "failing 1", in.summary())

	site.fixSite()
	t.Log(f.run(0, f.signing("retry", site.name, "pos", "--wait")...), f.run(0, f.reading("list")...))
	require.Equal(t, policy.ActionSucceeded, f.actions()[0].Results[0].Outcome)
	require.Equal(t, "2.0.0", f.awaitCondition(site.name, overview.OK).Bundles[0].Running.Version)
	f.eventually(func() error { return is("the messages", in.summary(), "failing 1, recovered 1") })

	stored := allThatIsReadable(t, r.Storage)
	require.Contains(t, stored, "exited with code 3", "the search reaches the text of reports")
	require.Contains(t, stored, "/dev/termination-log", "the search reaches the files of bundles")
	require.False(t, strings.Contains(stored, fatalLine), "the line is in the registry")
	require.NotContains(t, string(must(json.Marshal(in.messages))), fatalLine)
}

// allThatIsReadable returns the files in a folder, with all that gzip, JSON and base64 hide in them.
func allThatIsReadable(t *testing.T, dir string) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
			unwrap(&all, content)
		}
		if errors.Is(err, fs.ErrNotExist) { // An upload has just ended.
			return nil
		}
		return err
	}))
	return all.String()
}

func unwrap(out *strings.Builder, data []byte) {
	out.Write(data)
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		content, _ := io.ReadAll(unzipped)
		unwrap(out, content)
	} else if decoded, err := base64.StdEncoding.DecodeString(string(data)); err == nil && len(data) > 0 {
		unwrap(out, decoded)
	} else if bytes.IndexAny(data, "{[") == 0 {
		decoder := json.NewDecoder(bytes.NewReader(data))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if text, isString := token.(string); isString {
				unwrap(out, []byte(text))
			}
		}
	}
}
