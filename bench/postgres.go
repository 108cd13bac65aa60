package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"
)

var postgresSettings = []string{
	"fsync=on", "synchronous_commit=on",
	"shared_buffers=1GB", "work_mem=32MB", "max_wal_size=8GB", "wal_level=minimal", "max_wal_senders=0", "jit=off",
	"listen_addresses=" + loopback, "unix_socket_directories=",
}

// findPostgres looks on PATH, and then where Debian keeps the server's programs.
func (t *tools) findPostgres(ctx context.Context) error {
	initdb, err := find("initdb", "PostgreSQL (postgresql in Debian and conda-forge)")
	if err != nil {
		dir, _ := exec.CommandContext(ctx, "pg_config", "--bindir").Output() // without it, the error above stands
		initdb = filepath.Join(strings.TrimSpace(string(dir)), "initdb")
		if _, missing := os.Stat(initdb); missing != nil {
			return err
		}
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	t.postgresDir = filepath.Dir(initdb)
	return err
}

func (r *rig) startPostgres(ctx context.Context) (*pgxpool.Pool, error) {
	account, err := unprivileged(r.dir)
	if err != nil {
		return nil, err
	}
	program := func(name string, args ...string) *exec.Cmd {
		cmd := command(filepath.Join(r.postgresDir, name), append(args, "-D", "data")...)
		cmd.Dir, cmd.SysProcAttr.Credential = r.dir, account
		return cmd
	}
	if err := finish(ctx, program("initdb", "--username=bench", "--auth=trust", "--locale=C", "--encoding=UTF8", "--no-sync")); err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	args := []string{"-p", port}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	pool, err := pgxpool.New(ctx, fmt.Sprintf("postgres://bench@%s:%s/postgres?sslmode=disable&pool_max_conns=32", loopback, port))
	if err != nil {
		return nil, err
	}
	defer r.onClose(pool.Close)
	// SIGQUIT ends the server's children too, and frees its shared memory.
	return pool, r.serve(ctx, program("postgres", args...), syscall.SIGQUIT, func() error { return pool.Ping(ctx) })
}

// unprivileged gives dir to nobody if this process is root's, since PostgreSQL refuses to run as root.
func unprivileged(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // decimal on every Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}
