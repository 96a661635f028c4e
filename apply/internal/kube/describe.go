package kube

import (
	"context"
	"encoding/json"
)

// NodeInfo is what a node's kubelet says about its machine.
type NodeInfo struct {
	Name    string `json:"-"`
	IsReady bool   `json:"-"`

	BootID, OSImage, Architecture, ContainerRuntimeVersion string
}

// Version returns the API server's version, such as v1.33.1+k3s1.
func (c *Client) Version(ctx context.Context) (string, error) {
	body, _, err := c.do(ctx, c.rest.Get().AbsPath("/version").MaxRetries(0))
	var found struct{ GitVersion string }
	if err == nil {
		err = json.Unmarshal(body, &found)
	}
	return found.GitVersion, err
}

// NodeInfos returns all nodes of the cluster.
func (c *Client) NodeInfos(ctx context.Context) (infos []NodeInfo, _ error) {
	type node struct {
		Metadata struct{ Name string }
		Status   struct {
			NodeInfo   NodeInfo
			Conditions []struct{ Type, Status string }
		}
	}
	err := listAs(ctx, c, Nodes(), "", func(found node) {
		info := found.Status.NodeInfo
		info.Name = found.Metadata.Name
		for _, condition := range found.Status.Conditions {
			info.IsReady = info.IsReady || (condition.Type == "Ready" && condition.Status == "True")
		}
		infos = append(infos, info)
	})
	return infos, err
}
