package testenv

import (
	"io"
	"net"
)

// relay joins each connection to a loopback address, until the listener closes.
func relay(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			_ = client.Close()
			continue
		}
		go pipe(client, server)
		go pipe(server, client)
	}
}

func pipe(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from)
}
