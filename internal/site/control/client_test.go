package control

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// dying plays a daemon that is killed: it treats a few connections so, and then is gone.
func dying(t *testing.T, treat func(net.Conn)) Client {
	t.Helper()
	client := Client{StateDir: t.TempDir()}
	listener, err := listen(client.StateDir)
	require.NoError(t, err)
	go func() {
		defer listener.Close()
		for range 3 {
			if conn, err := listener.Accept(); err == nil {
				treat(conn)
				_ = conn.Close()
			}
		}
	}()
	return client
}

func TestADaemonThatDiesOverAQuestionIsNotRunning(t *testing.T) {
	answer := func(text string) func(net.Conn) {
		return func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1<<10))
			_, _ = io.WriteString(conn, text)
		}
	}
	for name, treat := range map[string]func(net.Conn){
		"unread":      func(net.Conn) {},
		"unanswered":  answer(""),
		"half a head": answer("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n"),
		"half a body": answer("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"site\":"),
	} {
		for range 10 {
			_, err := dying(t, treat).Site(t.Context())
			require.ErrorIs(t, err, ErrNoDaemon, name)
		}
	}
}

func TestAnOrderThatWasCutOffIsNotGivenAgain(t *testing.T) {
	_, err := dying(t, func(net.Conn) {}).Do(t.Context(), Request{Verb: Rollback})
	require.ErrorContains(t, err, "did not answer")
}
