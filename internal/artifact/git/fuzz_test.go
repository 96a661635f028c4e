package git

import (
	"encoding/hex"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func idOf(o Object) string { return slices.Collect(maps.Keys(Index("", []Object{o})))[0] }

// FuzzTree has a link, a file and a folder beside whatever else the input makes of the top folder.
func FuzzTree(f *testing.F) {
	f.Add([]byte(nil), "dir/a", "../link")
	f.Add([]byte("40000 ..\x00aaaaaaaaaaaaaaaaaaaa"), "link", "/etc")
	f.Add([]byte("160000 m\x00aaaaaaaaaaaaaaaaaaaa100644 cut\x00a"), ".", "..")
	f.Fuzz(func(t *testing.T, more []byte, outer, inner string) {
		var all []Object
		entry := func(head, kind string, content []byte) []byte {
			all = append(all, Object{kind, content})
			id, _ := hex.DecodeString(idOf(all[len(all)-1]))
			return append([]byte(head+"\x00"), id...)
		}
		dir := append(entry("100644 a", "blob", []byte("file")), entry("120000 link", "blob", []byte(inner))...)
		top := slices.Concat(entry("40000 dir", "tree", dir), entry("120000 link", "blob", []byte(outer)), more)
		root := Object{"tree", top}
		commit := Object{"commit", []byte("tree " + idOf(root) + "\n\nmessage\n")}
		objects := Index("", append(all, root, commit))
		tip, err := objects.Tip(idOf(commit))
		require.NoError(t, err)
		if files, err := objects.Files(tip); err == nil {
			for name := range files {
				require.True(t, fs.ValidPath(name), name)
			}
			require.Equal(t, "file", string(files["dir/a"]))
		}
	})
}

func FuzzPack(f *testing.F) {
	const tree = "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n"
	f.Add([]byte("id commit 77\n" + tree + "gpgsig a\n b\ncommitter c 1 0\n\nm\n\n"))
	f.Add([]byte("id tag 22\nobject x\n\n-----BEGIN \n\nid blob -1\n"))
	f.Fuzz(func(t *testing.T, pack []byte) {
		all, _ := ReadPack(pack)
		objects := Index("", all)
		for id := range objects {
			if tip, err := objects.Tip(id); err == nil {
				require.LessOrEqual(t, len(tip.Commit.Payload)+len(tip.Commit.Signature), len(tip.Commit.Content))
				_, _, _ = tip.Time(), tip.TagName(), tip.HasTrailer("a")
			}
		}
	})
}
