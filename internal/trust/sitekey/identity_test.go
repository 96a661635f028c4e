package sitekey

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheIdentityIsReportedOnlyOnceItIsOnDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	identity := IdentityIn(dir)
	_, err := identity.Recipient()
	require.Error(t, err)
	require.Nil(t, identity.Private())

	require.NoError(t, os.Mkdir(dir, 0o700))
	first, err := identity.Recipient()
	require.NoError(t, err)
	again, err := IdentityIn(dir).Recipient()
	require.NoError(t, err)
	require.Equal(t, first, again)

	require.NoError(t, os.WriteFile(identity.file, []byte("damaged"), 0o600))
	replaced, err := IdentityIn(dir).Recipient()
	require.NoError(t, err)
	require.NotEqual(t, first, replaced)
	require.FileExists(t, identity.file+".damaged")
}

func TestOnlyACloneLosesItsKeys(t *testing.T) {
	original := Owner{"shop-1", "a"}
	for name, test := range map[string]struct {
		recorded, now        Owner
		wasRestored, isClone bool
	}{
		"a restart":                        {recorded: original, now: original},
		"a rename":                         {recorded: original, now: Owner{"shop-2", "a"}},
		"a moved disk":                     {recorded: original, now: Owner{"shop-1", "b"}},
		"a backup, under another name":     {recorded: original, now: Owner{"shop-2", "b"}, wasRestored: true},
		"firmware that has stopped to say": {recorded: original, now: Owner{"shop-2", ""}},
		"firmware that has begun to say":   {recorded: Owner{"shop-1", ""}, now: Owner{"shop-2", "b"}},
		"an upgrade":                       {now: original},
		"a clone":                          {recorded: original, now: Owner{"shop-2", "b"}, isClone: true},
	} {
		assert.Equal(t, test.isClone, test.now.IsCloneOf(test.recorded, test.wasRestored), name)
	}
}

func TestACloneLosesItsKeysOnlyOnce(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, Owner{"shop-1", "a"}.Record(dir))
	_, err := IdentityIn(dir).Recipient()
	require.NoError(t, err)

	folder, err := SetAside(dir)
	require.NoError(t, err)
	require.False(t, Exist(dir))
	require.True(t, Exist(folder))
	require.False(t, Owner{"shop-2", "b"}.IsCloneOf(OwnerOf(dir), false), "also if the new owner is never recorded")
}
