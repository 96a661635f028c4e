// Package kubeconfig finds the credentials for the box's own cluster.
package kubeconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// distributions are where k3s, RKE2, k0s, MicroShift, MicroK8s and kubeadm
// write their admin kubeconfig.
var distributions = []string{
	"/etc/rancher/k3s/k3s.yaml",
	"/etc/rancher/rke2/rke2.yaml",
	"/var/lib/k0s/pki/admin.conf",
	"/var/lib/microshift/resources/kubeadmin/kubeconfig",
	"/var/snap/microk8s/current/credentials/client.config",
	"/etc/kubernetes/admin.conf",
}

// Load reads the kubeconfig at path or, if that is empty, the first it finds.
func Load(path string) (*rest.Config, error) {
	if path != "" {
		return read(&clientcmd.ClientConfigLoadingRules{ExplicitPath: path})
	}
	if list := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); list != "" {
		return read(&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(list)})
	}
	if config, err := rest.InClusterConfig(); err == nil {
		return config, nil
	}
	for _, path := range append(distributions, clientcmd.RecommendedHomeFile) {
		if _, err := os.Stat(path); err == nil {
			return Load(path)
		}
	}
	return nil, errors.New("found no kubeconfig")
}

func read(rules *clientcmd.ClientConfigLoadingRules) (*rest.Config, error) {
	names := strings.Join(rules.GetLoadingPrecedence(), ", ")
	loaded, err := rules.Load()
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	if err != nil {
		// The parser's message may quote a token.
		return nil, fmt.Errorf("%s is not a valid kubeconfig", names)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("the kubeconfig %s is missing or names no cluster", names)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s: %w", names, err)
	}
	return config, nil
}
