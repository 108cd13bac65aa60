package main

import (
	"context"
	"syscall"
)

func (t *tools) findRedis(context.Context) (err error) {
	t.redis, err = find("redis-server", "Redis (redis-server in Debian and conda-forge)")
	return err
}

// startRedis returns the port of a server that fsyncs before each reply.
func (r *rig) startRedis(ctx context.Context) (string, error) {
	port, err := freePort()
	if err != nil {
		return "", err
	}
	server := command(r.redis, "--bind", loopback, "--port", port, "--dir", r.dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-min-size", "4gb")
	return port, r.serve(ctx, server, syscall.SIGKILL, listening(port))
}
