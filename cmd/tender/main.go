// Tender pulls signed bundles from an OCI registry and keeps them applied to a
// Kubernetes cluster, online or not. Run `tender help` for its commands.
//
// root.go lists the commands. Each command's file has its flags, one call into internal/, and its printing.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
)

// exitCode is an error that ends the program with that code, and prints nothing.
type exitCode int

const (
	exitOK      exitCode = 0
	exitFailure exitCode = 1
	exitUsage   exitCode = 2
)

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

func main() {
	// Whatever matters in client-go's own log is also returned as an error.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// After the first signal, the default handler is restored, so that a second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(int(run(ctx, newConsole(os.Stdin, os.Stdout, os.Stderr), os.Args[1:])))
}

// run executes a command line, prints the error if there is one, and returns the exit code.
func run(ctx context.Context, c *console, args []string) exitCode {
	err := execute(ctx, c, args)
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	c.printError(err)
	_, isConfigError := errors.AsType[*config.Error](err)
	if problem.IsUsage(err) || isConfigError {
		return exitUsage
	}
	return exitFailure
}
