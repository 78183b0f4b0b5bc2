// Package pgserver runs a throwaway PostgreSQL on loopback.
//
//	binDir, err := pgserver.Find()
//	server, err := pgserver.Start(ctx, pgserver.Options{BinDir: binDir})
//	defer server.Close()
//	conn, err := pgx.Connect(ctx, server.DSN("postgres"))
package pgserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// Superuser is the name of the role that every server starts with.
const Superuser = "postgres"

const (
	loopback     = "127.0.0.1"
	portAttempts = 5
)

// Options says which PostgreSQL to start, and how.
type Options struct {
	// BinDir holds postgres and initdb. The default is what Find returns.
	BinDir string
	// Settings add to or replace the defaults. They go in a file, so ALTER SYSTEM overrides them.
	// The port, the listen address and the socket's directory cannot be set.
	Settings map[string]string
	// InitDBArgs follow initdb's default arguments.
	InitDBArgs []string
	// Clone, when set, is copied instead of running initdb.
	Clone *Clone
}

// Clone is the data directory of a stopped Server, or a base backup of a running one.
type Clone struct {
	Files    fs.FS
	Password string
}

// Server is one PostgreSQL and its files. Its methods may be called from any goroutine.
type Server struct {
	// BinDir holds the programs of this server's version.
	BinDir string
	// Port is on 127.0.0.1, where every role needs its password.
	Port int
	// Password is the superuser's.
	Password string
	// DataDir is the cluster's directory.
	DataDir string
	// SocketDir is private to the server's user, so the socket asks for no password.
	SocketDir string
	// LogPath is the server's log, across restarts.
	LogPath string

	dir      string
	account  account
	log      *os.File
	watchdog *watchdog

	mu         sync.Mutex
	postmaster *postmaster
	closed     bool
}

// Start creates a cluster in a temporary directory and returns once it accepts connections.
// ctx bounds only the start: the server runs until Close, or until this process ends.
func Start(ctx context.Context, options Options) (*Server, error) {
	config, err := renderSettings(options.Settings)
	if err != nil {
		return nil, err
	}
	binDir := options.BinDir
	if binDir == "" {
		if binDir, err = Find(); err != nil {
			return nil, err
		}
	}
	if binDir, err = filepath.Abs(binDir); err != nil {
		return nil, err
	}
	owner, err := serverAccount()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(tempParent(owner), "pgflatline-")
	if err != nil {
		return nil, fmt.Errorf("create a directory for PostgreSQL: %w", err)
	}
	s := &Server{
		BinDir:    binDir,
		Password:  rand.Text(),
		DataDir:   filepath.Join(dir, "data"),
		SocketDir: dir,
		LogPath:   filepath.Join(dir, "postgres.log"),
		dir:       dir,
		account:   owner,
	}
	if options.Clone != nil {
		s.Password = options.Clone.Password
	}
	if err = s.createCluster(ctx, options, config); err == nil {
		err = s.launchOnFreePort(ctx, freePort)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// launchOnFreePort tries again when another program takes the port before PostgreSQL binds it.
func (s *Server) launchOnFreePort(ctx context.Context, choosePort func() (int, error)) (err error) {
	for range portAttempts {
		if s.Port, err = choosePort(); err != nil {
			return err
		}
		if err = s.Resume(ctx); !errors.Is(err, errPortTaken) {
			return err
		}
	}
	return err
}

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// DSN returns the superuser's URL for a database. It ends in "?sslmode=disable".
func (s *Server) DSN(database string) string {
	return s.DSNAs(Superuser, s.Password, database)
}

// DSNAs is DSN for another role.
func (s *Server) DSNAs(user, password, database string) string {
	dsn := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(user, password),
		Host:     net.JoinHostPort(loopback, strconv.Itoa(s.Port)),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return dsn.String()
}

// PID returns the postmaster's process id, or 0 while the server is stopped.
func (s *Server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.postmaster.running() {
		return 0
	}
	return s.postmaster.process.Pid
}

// Chown gives a file to the user that the server runs as.
func (s *Server) Chown(path string) error {
	return s.account.chown(path)
}

// Stop shuts the server down cleanly and keeps its data. A server that hangs is aborted, which is an error.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.postmaster.stop(syscall.SIGINT)
	if !s.postmaster.running() {
		return nil
	}
	s.postmaster.abort()
	return fmt.Errorf("PostgreSQL did not shut down within %s, and was aborted", stopTimeout)
}

// Resume starts a stopped server again, on the same port.
func (s *Server) Resume(ctx context.Context) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errors.New("start PostgreSQL: the server is closed and its data removed")
	case s.postmaster.running():
		return errors.New("start PostgreSQL: the server is already running")
	}
	if s.postmaster, err = s.launch(ctx); err != nil {
		return fmt.Errorf("start PostgreSQL: %w", err)
	}
	return nil
}

// Close stops the server and removes its files. Later calls do nothing.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.postmaster.abort()
	if s.log != nil {
		_ = s.log.Close()
	}
	err := os.RemoveAll(s.dir)
	s.watchdog.stop()
	return err
}
