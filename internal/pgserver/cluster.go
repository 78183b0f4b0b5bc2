package pgserver

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var defaultSettings = map[string]string{
	"shared_preload_libraries": "pg_stat_statements",
	"fsync":                    "off",
	"password_encryption":      "scram-sha-256",
	"timezone":                 "UTC",
	"log_timezone":             "UTC",
}

// fixedSettings keep the server private, so Options cannot change them.
var fixedSettings = []string{"port", "listen_addresses", "unix_socket_directories"}

var (
	settingName  = regexp.MustCompile(`^[a-z_][a-z0-9_.]*$`)
	settingValue = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
)

// renderSettings returns the whole of postgresql.conf.
func renderSettings(overrides map[string]string) (string, error) {
	settings := maps.Clone(defaultSettings)
	for name, value := range overrides {
		name = strings.ToLower(name)
		if !settingName.MatchString(name) {
			return "", fmt.Errorf("%q is not the name of a PostgreSQL setting", name)
		}
		if slices.Contains(fixedSettings, name) {
			return "", fmt.Errorf("%s cannot be set on a throwaway server", name)
		}
		settings[name] = value
	}
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&config, "%s = '%s'\n", name, settingValue.Replace(settings[name]))
	}
	return config.String(), nil
}

// createCluster fills the server's directory and hands it to the server's user.
func (s *Server) createCluster(ctx context.Context, options Options, config string) (err error) {
	if s.watchdog, err = s.startWatchdog(); err != nil {
		return err
	}
	if s.log, err = os.OpenFile(s.LogPath, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600); err != nil {
		return err
	}
	// Once another user owns the directory, root must not follow links out of it.
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if options.Clone != nil {
		err = s.copyCluster(options.Clone.Files)
	} else {
		err = s.initCluster(ctx, options.InitDBArgs)
	}
	if err != nil {
		return err
	}
	return root.WriteFile(filepath.Join(filepath.Base(s.DataDir), "postgresql.conf"), []byte(config), 0o600)
}

func (s *Server) copyCluster(files fs.FS) error {
	if err := os.CopyFS(s.DataDir, files); err != nil {
		return fmt.Errorf("copy the cluster: %w", err)
	}
	return s.chownFiles()
}

func (s *Server) initCluster(ctx context.Context, extraArgs []string) error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.Password+"\n"), 0o600); err != nil {
		return err
	}
	defer os.Remove(passwordFile)
	if err := s.chownFiles(); err != nil {
		return err
	}
	args := append([]string{
		"--pgdata", s.DataDir, "--username", Superuser, "--pwfile", passwordFile,
		"--auth-host=scram-sha-256", "--auth-local=trust", "--encoding=UTF8", "--locale=C", "--no-sync",
	}, extraArgs...)
	initdb := s.account.command(ctx, filepath.Join(s.BinDir, "initdb"), args...)
	var stderr bytes.Buffer
	initdb.Stderr = &stderr
	if err := initdb.Run(); err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("initdb: %w", context.Cause(ctx))
		}
		return fmt.Errorf("initdb: %w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return nil
}

// chownFiles makes every file private to the server's user. The top directory goes last,
// so that user cannot swap a file for a link during the walk.
func (s *Server) chownFiles() error {
	err := filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == s.dir {
			return err
		}
		mode := fs.FileMode(0o600)
		if entry.IsDir() {
			mode = 0o700
		}
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
		return s.account.chown(path)
	})
	if err != nil {
		return err
	}
	return s.account.chown(s.dir)
}

// tempParent prefers TMPDIR, unless the socket's path would be too long there or the server could not enter it.
func tempParent(owner account) string {
	const longestParent = 60 // a socket's path has 103 bytes on macOS
	dir, err := filepath.Abs(os.TempDir())
	if err != nil || len(dir) > longestParent || strings.ContainsAny(dir, `, "`) || !owner.canEnter(dir) {
		return "/tmp"
	}
	return dir
}
