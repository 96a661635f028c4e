package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// kubeletPort is in the node's own network. node.sh leads kubelet.sock to it.
const kubeletPort = "10250"

const egressConfig = `{"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
 "egressSelections": [{"name": "cluster",
  "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": %q}}}}]}`

// connectAPIServer lets the API server reach the kubelet, which it needs for logs. No link leads into the node's
// network, so the server is restarted with a proxy, as in a cluster with Konnectivity.
func (n *Node) connectAPIServer(c *Cluster) error {
	socket := filepath.Join(n.dir, "egress.sock")
	config := filepath.Join(n.dir, "egress.json")
	if err := os.WriteFile(config, fmt.Appendf(nil, egressConfig, socket), 0o600); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	n.relays = append(n.relays, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go n.tunnel(client)
		}
	}()
	c.StopServer()
	c.serverArgs = append(c.serverArgs, "--egress-selector-config-file="+config)
	return c.StartServer()
}

// tunnel answers one CONNECT. It leads to the node's kubelet, and nowhere else.
func (n *Node) tunnel(client net.Conn) {
	defer client.Close()
	request, err := http.ReadRequest(bufio.NewReader(client))
	if err != nil || request.URL.Port() != kubeletPort {
		return
	}
	kubelet, err := net.Dial("unix", filepath.Join(n.dir, "kubelet.sock"))
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // after an error, the pipes end at once
	go pipe(client, kubelet)
	pipe(kubelet, client)
}
