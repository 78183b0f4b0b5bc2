package pgserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// publicTempDir is t.TempDir for what the server's user has to reach.
func publicTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "pgserver-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	return dir
}

func start(t *testing.T, options Options) *Server {
	t.Helper()
	server, err := Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

func query(t *testing.T, dsn, sql string) (value string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), dsn)
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.QueryRow(t.Context(), sql).Scan(&value))
	return value
}

func TestServer(t *testing.T) {
	const awkward = `it's a \ "name" # here`
	t.Setenv("PGDATESTYLE", "German")
	t.Setenv("LC_ALL", "xx_XX.UTF-8")
	t.Setenv("TMPDIR", t.TempDir()) // closed to the server's user when we are root
	server := start(t, Options{Settings: map[string]string{"cluster_name": awkward}, InitDBArgs: []string{"--wal-segsize=2"}})
	dsn := server.DSN("postgres")

	t.Run("has its settings and not the caller's", func(t *testing.T) {
		for name, want := range map[string]string{
			"cluster_name": awkward, "wal_segment_size": "2MB", "datestyle": "ISO, MDY", "fsync": "off",
			"listen_addresses": "127.0.0.1", "server_encoding": "UTF8", "pg_stat_statements.track": "top",
		} {
			if got := query(t, dsn, "SHOW "+name); got != want {
				t.Errorf("%s = %q, want %q", name, got, want)
			}
		}
	})

	t.Run("is private", func(t *testing.T) {
		_, err := pgx.Connect(t.Context(), server.DSNAs(Superuser, "wrong", "postgres"))
		if refusal := new(pgconn.PgError); !errors.As(err, &refusal) || refusal.Code != "28P01" {
			t.Errorf("a wrong password gave %v", err)
		}
		info, err := os.Stat(server.SocketDir)
		must(t, err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("the socket's directory has mode %v", info.Mode())
		}
		socket := fmt.Sprintf("host=%s port=%d user=postgres", server.SocketDir, server.Port)
		if got := query(t, socket, "SELECT left(rolpassword, 13) FROM pg_authid WHERE rolname = user"); got != "SCRAM-SHA-256" {
			t.Errorf("the password is stored as %s", got)
		}
		if group, err := syscall.Getpgid(server.PID()); err != nil || group != server.PID() {
			t.Errorf("postmaster %d is in group %d (%v)", server.PID(), group, err)
		}
	})

	t.Run("resumes on the same port", func(t *testing.T) {
		wantError(t, server.Resume(t.Context()), "already running")
		const identity = "SELECT system_identifier::text FROM pg_control_system()"
		want := query(t, dsn, identity)
		must(t, server.Stop())
		if server.PID() != 0 {
			t.Errorf("a stopped server has PID %d", server.PID())
		}
		must(t, server.Resume(t.Context()))
		if got := query(t, dsn, identity); got != want {
			t.Errorf("cluster %s came back as %s", want, got)
		}
	})

	t.Run("moves on from a port that was taken", func(t *testing.T) {
		must(t, server.Stop())
		rival, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		must(t, err)
		defer rival.Close()
		attempts := 0
		must(t, server.launchOnFreePort(t.Context(), func() (int, error) {
			if attempts++; attempts == 1 {
				return rival.Addr().(*net.TCPAddr).Port, nil
			}
			return freePort()
		}))
		if got := query(t, server.DSN("postgres"), "SHOW port"); attempts < 2 || got != fmt.Sprint(server.Port) {
			t.Errorf("port %s after %d attempts, want %d after two", got, attempts, server.Port)
		}
	})

	t.Run("closes while frozen and leaves nothing", func(t *testing.T) {
		pid := server.PID()
		must(t, syscall.Kill(pid, syscall.SIGSTOP))
		must(t, server.Close())
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the postmaster is still there: %v", err)
		}
		if _, err := os.Stat(server.SocketDir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the directory is still there: %v", err)
		}
		wantError(t, server.Resume(t.Context()), "closed")
	})
}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, test := range map[string]struct {
		ctx     context.Context
		options Options
	}{
		"no_such_setting":  {t.Context(), Options{Settings: map[string]string{"no_such_setting": "1"}}},
		"cannot be set":    {t.Context(), Options{Settings: map[string]string{"Listen_Addresses": "localhost"}}},
		"is not the name":  {t.Context(), Options{Settings: map[string]string{"a = b": "1"}}},
		"no-such-flag":     {t.Context(), Options{InitDBArgs: []string{"--no-such-flag"}}},
		"/nowhere/initdb":  {t.Context(), Options{BinDir: "/nowhere"}},
		"context canceled": {cancelled, Options{}},
	} {
		t.Run(want, func(t *testing.T) {
			parent := publicTempDir(t)
			t.Setenv("TMPDIR", parent)
			_, err := Start(test.ctx, test.options)
			wantError(t, err, want)
			if left, _ := os.ReadDir(parent); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestServerDoesNotOutliveAKilledOwner(t *testing.T) {
	const ownerVariable = "BE_THE_OWNER"
	if os.Getenv(ownerVariable) != "" {
		server := start(t, Options{})
		fmt.Println(server.Port, server.SocketDir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), ownerVariable+"=1")
	stdin, err := owner.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	var port, dir string
	_, err = fmt.Fscanln(bufio.NewReader(stdout), &port, &dir)
	must(t, err)
	_, err = os.Stat(dir)
	must(t, err)
	must(t, owner.Process.Kill())
	wantError(t, owner.Wait(), "killed")

	for deadline := time.Now().Add(time.Minute); ; time.Sleep(readyPollInterval) {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is still there", dir)
		}
	}
	if conn, err := net.Dial("tcp", net.JoinHostPort(loopback, port)); err == nil {
		conn.Close()
		t.Error("the server still listens")
	}
}
