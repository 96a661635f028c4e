package install

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
)

// containerStatus is the part of a Kubernetes ContainerStatus that is needed here.
type containerStatus struct {
	Image string
	State struct{ Waiting struct{ Reason string } }
}

// waitingReason returns the reason for which tender's pods with the given image are waiting, if all of
// them wait for the same reason. The reason only adds detail to a hint, so any failure gives "".
func waitingReason(ctx context.Context, kubeconfigPath, image string) (reason string) {
	containers, err := listContainers(ctx, kubeconfigPath)
	if err != nil {
		return ""
	}
	for _, container := range containers {
		if container.Image != image {
			continue
		}
		found := container.State.Waiting.Reason
		if found == "" || (reason != "" && found != reason) {
			return ""
		}
		reason = found
	}
	return reason
}

func listContainers(ctx context.Context, kubeconfigPath string) ([]containerStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cluster, err := kubeconfig.Choice{Path: kubeconfigPath}.Load()
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(cluster)
	if err != nil {
		return nil, err
	}
	url := cluster.Host + "/api/v1/namespaces/kube-system/pods?labelSelector=app.kubernetes.io/name=tender"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var pods struct {
		Items []struct {
			Status struct{ ContainerStatuses []containerStatus }
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&pods); err != nil {
		return nil, err
	}
	var containers []containerStatus
	for _, pod := range pods.Items {
		containers = append(containers, pod.Status.ContainerStatuses...)
	}
	return containers, nil
}
