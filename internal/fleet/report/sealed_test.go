package report

import (
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSealedEvidence(t *testing.T) {
	ours, _ := age.GenerateX25519Identity()
	theirs, _ := age.GenerateX25519Identity()
	recipients := []string{ours.Recipient().String()}
	failures := []Failure{{Bundle: "pos"}}
	sealed, err := SealEvidence("url", recipients, failures)
	require.NoError(t, err)

	opened, err := sealed.Open([]age.Identity{theirs, ours})
	require.NoError(t, err)
	assert.Equal(t, failures, opened)
	_, err = sealed.Open([]age.Identity{theirs})
	assert.Error(t, err)
	sealed.Data[len(sealed.Data)-1]++
	_, err = sealed.Open([]age.Identity{ours})
	assert.Error(t, err)

	_, err = SealEvidence("url", nil, failures)
	assert.Error(t, err, "nothing is sent without a recipient")
	bomb, err := SealEvidence("url", recipients, []Failure{{Bundle: strings.Repeat("x", maxUnpacked)}})
	require.NoError(t, err)
	_, err = bomb.Open([]age.Identity{ours})
	assert.Error(t, err)
}
