// Gateway serves Postlude, and operates it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/postlude-dev/postlude/internal/cli"
)

func main() { os.Exit(run()) }

func run() int {
	signalled, stopCatching := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stopCatching()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(signalled, func() {
		stopCatching() // so that a second signal ends the process at once
		cancel()
	})
	// Caught, so that a closed stdout is an error, and workers release their claims.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return cli.Run(ctx, os.Args[1:], cli.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv})
}
