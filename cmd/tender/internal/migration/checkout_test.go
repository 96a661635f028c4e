package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

func TestWithoutLogin(t *testing.T) {
	for url, want := range map[string]string{
		"https://ann:hunter2@git.example.com/a":   "https://git.example.com/a",
		"https://ann:hun/ter?2@git.example.com/a": "https://git.example.com/a",
		"https://git.example.com/a?token=hunter2": "https://git.example.com/a",
		"ssh://ann:hunter2@git.example.com/a":     "ssh://git.example.com/a",
		"ann:hunter2@git.example.com:a":           "git.example.com:a",
		"git@git.example.com:a":                   "git@git.example.com:a",
		"oci://registry:5000/a@sha256:12":         "oci://registry:5000/a@sha256:12",
	} {
		assert.Equal(t, want, migration.WithoutLogin(url))
		assert.True(t, migration.IsSameRepository(url, want), url)
	}
}

func TestComparingACheckoutWithASource(t *testing.T) {
	known := migration.Checkout{Revisions: []string{"0123456789ab", "work", "v1", "20270101-fix"}}
	var unknown migration.Checkout
	for _, c := range []struct {
		checkout    migration.Checkout
		ref, commit string
		want        migration.Match
	}{
		{known, "", "", migration.Same},
		{known, "refs/tags/v1", "", migration.Same},
		{known, "0123456", "", migration.Same},
		{known, "20270101", "", migration.Differs},
		{known, "main", "", migration.MayBeSame},
		{known, "v2", "0123456789ab", migration.Same},
		{known, "v1", "ba9876543210", migration.Differs},
		{unknown, "HEAD", "", migration.Same},
		{unknown, "master", "0123456789ab", migration.MayBeSame},
		{unknown, "v1", "0123456789ab", migration.Differs},
	} {
		assert.Equal(t, c.want, c.checkout.Compare(c.ref, c.commit), "%+v", c)
	}
}
