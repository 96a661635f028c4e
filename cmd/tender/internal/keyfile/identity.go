package keyfile

import (
	"fmt"
	"os"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/sops"
)

// LoadIdentities reads the age private keys in the file of --identity.
func LoadIdentities(path string) ([]age.Identity, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, problem.AsUsage(fmt.Errorf("--identity: %w", err))
	}
	identities, err := sops.ParseIdentities(raw)
	if err != nil {
		return nil, problem.AsUsage(fmt.Errorf("--identity %s: %w", path, err))
	}
	return identities, nil
}
