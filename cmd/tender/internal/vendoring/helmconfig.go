package vendoring

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
)

// helmFiles returns where Helm keeps its repositories, and its logins for registries.
func helmFiles(goos string, getenv func(string) string) (repositories, logins string) {
	base := filepath.Join(getenv("HOME"), ".config")
	switch goos {
	case "darwin":
		base = filepath.Join(getenv("HOME"), "Library", "Preferences")
	case "windows":
		base = getenv("APPDATA")
	}
	dir := cmp.Or(getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), base), "helm"))
	return cmp.Or(getenv("HELM_REPOSITORY_CONFIG"), filepath.Join(dir, "repositories.yaml")),
		cmp.Or(getenv("HELM_REGISTRY_CONFIG"), filepath.Join(dir, "registry", "config.json"))
}

// helmRepository is what `helm repo add` has stored.
type helmRepository struct {
	Name               string `yaml:"name"`
	URL                string `yaml:"url"`
	Username           string `yaml:"username"`
	Password           string `yaml:"password"`
	CAFile             string `yaml:"caFile"`
	CertFile           string `yaml:"certFile"`
	KeyFile            string `yaml:"keyFile"`
	PassCredentialsAll bool   `yaml:"pass_credentials_all"`
}

// helmConfig is Helm's repositories.yaml, which is read when it is first needed.
type helmConfig struct {
	files memo[string, []helmRepository]
}

// find returns the first repository that matches, or a zero one.
func (c *helmConfig) find(matches func(helmRepository) bool) (helmRepository, error) {
	file, _ := helmFiles(runtime.GOOS, os.Getenv)
	all, err := c.files.get(file, func() ([]helmRepository, error) { return readHelmRepositories(file) })
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], nil
	}
	return helmRepository{}, err
}

func (c *helmConfig) byURL(address string) (helmRepository, error) {
	return c.find(func(r helmRepository) bool { return isSameSource(r.URL, address) })
}

// urlOf returns the public URL of the repository with a name.
func (c *helmConfig) urlOf(name string) (string, error) {
	found, err := c.find(func(r helmRepository) bool { return r.Name == name })
	if err == nil && found.URL == "" {
		err = problem.New(problem.SourceNotFound, fmt.Sprintf("Helm's config has no repository named %q", name)).
			WithHint("add the repository with `helm repo add`, or use its URL instead of its name")
	}
	return publicURL(found.URL), err
}

func readHelmRepositories(file string) ([]helmRepository, error) {
	raw, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read Helm's repositories: %w", err)
	}
	var content struct{ Repositories []helmRepository }
	if yaml.Unmarshal(raw, &content) != nil {
		// The cause may quote a password.
		return nil, problem.New(problem.InvalidConfig, file+" is not a valid list of Helm repositories").
			WithHint("fix the file; `helm repo list` shows what is wrong")
	}
	return content.Repositories, nil
}

// publicURL returns a URL without its login, and without its query, which may be a token.
func publicURL(address string) string {
	if !strings.ContainsAny(address, "@?") {
		return address // the lock must spell it as the spec does
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path, RawPath: parsed.RawPath}).String()
}

func isSameSource(a, b string) bool {
	return strings.TrimRight(publicURL(a), "/") == strings.TrimRight(publicURL(b), "/")
}

// dockerHub has the names under which a login for Docker Hub may be stored.
var dockerHub = []string{authn.DefaultAuthKey, "registry-1.docker.io", "docker.io", name.DefaultRegistry}

// registryLogin returns what `helm registry login` has stored for a host, or nil.
func registryLogin(host string) (*authn.AuthConfig, error) {
	if !slices.Contains(dockerHub, host) {
		return helmLogin([]string{host})
	}
	if found, err := helmLogin(dockerHub); found != nil || err != nil {
		return found, err
	}
	// Charts name Docker Hub registry-1.docker.io, and Docker stores its login under another name.
	hub, _ := name.NewRegistry(name.DefaultRegistry) // the name is valid
	found, err := authn.DefaultKeychain.Resolve(hub)
	if err != nil {
		return nil, unreadableLogins("Docker's config.json")
	}
	return found.Authorization()
}

func helmLogin(hosts []string) (*authn.AuthConfig, error) {
	_, file := helmFiles(runtime.GOOS, os.Getenv)
	raw, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	logins, bad := config.LoadFromReader(bytes.NewReader(raw))
	if err != nil || bad != nil {
		return nil, unreadableLogins(file)
	}
	for _, host := range hosts {
		stored, err := logins.GetAuthConfig(host)
		if err != nil {
			return nil, unreadableLogins(file)
		}
		found := authn.AuthConfig{
			Username: stored.Username, Password: stored.Password,
			IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken,
		}
		if found != (authn.AuthConfig{}) {
			return &found, nil
		}
	}
	return nil, nil
}

// unreadableLogins has no cause, which may quote the file or a helper's output, and so a password.
func unreadableLogins(file string) error {
	return problem.New(problem.InvalidConfig, "cannot read the logins in "+file+" or in its credential helper").
		WithHint("check the file, and that the docker-credential-* program that it names is on the PATH")
}
