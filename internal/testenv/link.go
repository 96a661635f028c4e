package testenv

import (
	"net"
	"sync"
	"time"
)

// Link is an unreliable network link in front of a loopback server.
type Link struct {
	// Host is its address.
	Host     string
	listener net.Listener

	mu     sync.Mutex
	faults Faults
	// passed is the bytes towards the client since the faults were set.
	passed int64
	open   map[*net.TCPConn]bool
	usage  Usage
}

// Faults are what a Link does to the bytes that go to the client. The zero value is a good link.
type Faults struct {
	// Down closes each new connection.
	Down bool
	// CutEvery drops the connection each time that so many bytes have passed.
	CutEvery int64
	// StallAfter stops forwarding after so many bytes, and leaves the connections open.
	StallAfter int64
	// Rate is in bytes a second.
	Rate int64
}

// Usage is what has crossed a Link. Packets counts those of closed connections.
type Usage struct {
	Down, Up, Packets, Connections int64
}

// packetHeaders is the size of an IPv4 header and a TCP header with timestamps.
const packetHeaders = 52

// OnTheWire returns the bytes in both directions, with their packets' headers.
func (u Usage) OnTheWire() int64 { return u.Down + u.Up + u.Packets*packetHeaders }

// NewLink starts a Link to a loopback address.
func NewLink(address string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{Host: listener.Addr().String(), listener: listener, open: map[*net.TCPConn]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(client.(*net.TCPConn), address)
		}
	}()
	return l, nil
}

// Set replaces the faults, and drops the open connections.
func (l *Link) Set(faults Faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = faults
	l.passed = 0
	for conn := range l.open {
		l.drop(conn)
	}
}

// Usage returns the counts so server.
func (l *Link) Usage() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usage
}

// Close ends the Link.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Set(Faults{Down: true})
}

func (l *Link) drop(conn *net.TCPConn) {
	if l.open[conn] {
		const toClose = 4
		l.usage.Packets += segments(conn) + toClose
		delete(l.open, conn)
	}
	_ = conn.Close()
}

func (l *Link) forward(client *net.TCPConn, address string) {
	l.mu.Lock()
	down := l.faults.Down
	l.open[client] = true
	l.usage.Connections++
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.drop(client)
	}()
	if down {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		defer server.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := client.Read(buffer)
			l.mu.Lock()
			l.usage.Up += int64(n)
			l.mu.Unlock()
			if _, failed := server.Write(buffer[:n]); err != nil || failed != nil {
				return
			}
		}
	}()
	if l.deliver(client, server) {
		<-gone
	}
}

// deliver passes bytes to the client, about a packet at a time, and reports whether it has stalled.
func (l *Link) deliver(client, server net.Conn) (stalled bool) {
	for buffer := make([]byte, 1400); ; {
		n, err := server.Read(buffer)
		l.mu.Lock()
		faults, before := l.faults, l.passed
		if stalled = faults.StallAfter > 0 && before >= faults.StallAfter; !stalled {
			l.passed += int64(n)
			l.usage.Down += int64(n)
		}
		l.mu.Unlock()
		if stalled {
			return true
		}
		if faults.Rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(faults.Rate))
		}
		cut := faults.CutEvery > 0 && before/faults.CutEvery != (before+int64(n))/faults.CutEvery
		if _, failed := client.Write(buffer[:n]); cut || err != nil || failed != nil {
			return false
		}
	}
}
