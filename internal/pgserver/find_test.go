package pgserver

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// bareMachine hides every PostgreSQL and installer, and returns the empty tools directory.
func bareMachine(t *testing.T) string {
	t.Helper()
	tools := publicTempDir(t)
	t.Setenv(toolsVariable, tools)
	t.Setenv(binDirVariable, "")
	t.Setenv("PATH", t.TempDir())
	return tools
}

func writeScript(t *testing.T, path, body string) {
	t.Helper()
	defer syscall.Umask(syscall.Umask(0o022))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
}

// layOut imitates the files of an installation, and returns its bin directory.
func layOut(t *testing.T, prefix, version, library string) string {
	t.Helper()
	for _, program := range []string{"postgres", "initdb", "pg_ctl"} {
		writeScript(t, filepath.Join(prefix, "bin", program), "echo 'postgres (PostgreSQL) "+version+"'")
	}
	writeScript(t, filepath.Join(prefix, library), "")
	return filepath.Join(prefix, "bin")
}

func TestFindTakesTheFirstUsableInstallation(t *testing.T) {
	tools, elsewhere := bareMachine(t), publicTempDir(t)
	system := []string{filepath.Join(elsewhere, "pgsql-*", "bin")}
	wantFound := func(want string) {
		t.Helper()
		if got, err := find(system); got != want {
			t.Errorf("found %q (%v), want %q", got, err, want)
		}
	}

	layOut(t, filepath.Join(tools, "postgresql-9.6"), "9.6.24", "lib/pg_stat_statements.so")
	layOut(t, filepath.Join(tools, "postgresql-18"), "18.1", "lib/plpgsql.so")
	_, err := find(system)
	wantError(t, err, "9.6.24", "13 or later", "lacks pg_stat_statements")

	layOut(t, filepath.Join(tools, "postgresql-13"), "13.1", "lib/pg_stat_statements.so")
	wantFound(layOut(t, filepath.Join(tools, "postgresql-16"), "16beta1", "lib/pg_stat_statements.so"))
	wantFound(layOut(t, filepath.Join(elsewhere, "pgsql-14"), "14.2", "lib64/pgsql/pg_stat_statements.so"))

	linked := layOut(t, filepath.Join(elsewhere, "cellar"), "15.3 (Homebrew)", "lib/postgresql/pg_stat_statements.dylib")
	must(t, os.Symlink(filepath.Join(linked, "postgres"), filepath.Join(os.Getenv("PATH"), "postgres")))
	wantFound(linked)

	t.Setenv(binDirVariable, filepath.Join(tools, "postgresql-13", "bin"))
	wantFound(os.Getenv(binDirVariable))
}

func TestAWrongChoiceOfServerIsNotReplaced(t *testing.T) {
	t.Setenv(binDirVariable, bareMachine(t))
	_, err := Locate(t.Context(), io.Discard)
	wantError(t, err, binDirVariable, "has no postgres")
	if errors.Is(err, errNotFound) {
		t.Errorf("it went on to install: %v", err)
	}
}

func TestToolsDirMustBeOursAlone(t *testing.T) {
	tools := bareMachine(t)
	layOut(t, filepath.Join(tools, "postgresql-17"), "17.0", "lib/pg_stat_statements.so")
	must(t, os.Chmod(tools, 0o777))
	_, err := find(nil)
	wantError(t, err, "anyone can write")

	if os.Geteuid() == 0 {
		must(t, os.Chown(tools, 1, 1))
	} else {
		t.Setenv(toolsVariable, "/")
	}
	_, err = find(nil)
	wantError(t, err, "another user owns")
}

func TestLocateTriesEachInstaller(t *testing.T) {
	tools, staged := bareMachine(t), publicTempDir(t)
	var progress strings.Builder
	try := func() (string, error) {
		return locate(t.Context(), &progress, func() (string, error) { return find(nil) })
	}

	writeScript(t, filepath.Join(os.Getenv("PATH"), "brew"), "echo 'no network'; exit 1")
	_, err := try()
	wantError(t, err, "apt: not on PATH", "Homebrew: exit status 1: no network", "micromamba: not on PATH", binDirVariable)

	layOut(t, staged, "17.0", "lib/pg_stat_statements.so")
	writeScript(t, filepath.Join(os.Getenv("PATH"), "micromamba"),
		`while [ "$1" != --prefix ]; do shift; done; /bin/cp -R `+staged+` "$2"`)
	got, err := try()
	if want := filepath.Join(tools, "postgresql-17", "bin"); got != want {
		t.Errorf("located %q (%v), want %q", got, err, want)
	}
	if !strings.Contains(progress.String(), "Installing one with micromamba") {
		t.Errorf("progress does not mention the install:\n%s", &progress)
	}
}
