package subprocess

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
)

func runScript(ctx context.Context, script string, limits Limits) error {
	return Run(ctx, exec.Command("/bin/sh", "-c", script), limits, nil)
}

func TestOnlySIGKILLCountsAsOutOfMemory(t *testing.T) {
	require.NoError(t, runScript(t.Context(), "exit 0", Default))
	require.Equal(t, OutOfMemory(), runScript(t.Context(), "kill -KILL $$", Default))
	for _, script := range []string{"exit 137", "kill -TERM $$"} {
		var exit *exec.ExitError
		require.ErrorAs(t, runScript(t.Context(), script, Default), &exit, script)
	}
}

func TestAProgramThatRunKillsIsNotOutOfMemory(t *testing.T) {
	const endless = "while :; do :; done"
	err := runScript(t.Context(), endless, Limits{Time: time.Millisecond, Memory: Default.Memory})
	require.True(t, problem.Is(err, problem.RenderLimit), err)
	require.NotEqual(t, OutOfMemory(), err)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, runScript(ctx, endless, Default), context.Canceled)
}
