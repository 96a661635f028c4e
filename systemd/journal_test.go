package systemd

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogLinesGetJournalPriorities(t *testing.T) {
	var out bytes.Buffer
	w := priorityWriter{&out}
	slog.New(slog.NewTextHandler(w, nil)).Warn("level=INFO")
	slog.New(slog.NewJSONHandler(w, nil)).Info("b")
	slog.New(slog.NewTextHandler(w, nil)).Error("c")
	_, err := w.Write([]byte("tender: d\n"))
	require.NoError(t, err)
	require.Regexp(t, `^<4>level=WARN .*\n<6>\{"time".*\n<3>level=ERROR msg=c\n<3>tender: d\n$`, out.String())
}
