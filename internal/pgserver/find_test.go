package pgserver

import (
	"errors"
	"os"
	"os/exec"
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
	_, err := Find()
	wantError(t, err, binDirVariable, "has no postgres")
	if errors.Is(err, ErrNotFound) {
		t.Errorf("the scripts would go on to install: %v", err)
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

func TestFindSaysWhatToInstallAndRunsNoInstaller(t *testing.T) {
	ran := filepath.Join(bareMachine(t), "ran")
	for _, installer := range []string{"apt", "apt-get", "sudo", "brew", "micromamba"} {
		writeScript(t, filepath.Join(os.Getenv("PATH"), installer), ": >"+ran)
	}
	_, err := find(nil)
	wantError(t, err, "apt install postgresql", "brew install postgresql", "micromamba install", binDirVariable)
	if _, statErr := os.Stat(ran); statErr == nil || !errors.Is(err, ErrNotFound) {
		t.Errorf("an installer ran (%t), or the error is not ErrNotFound: %v", statErr == nil, err)
	}
}

// The machine's own PostgreSQL cannot be hidden from the real search, so the script gets a go that looks in one place.
func TestTheToolsScriptTriesEachInstaller(t *testing.T) {
	programs := map[string]string{}
	for _, name := range []string{"bash", "dirname", "find", "mkdir"} {
		path, err := exec.LookPath(name)
		must(t, err)
		programs[name] = path
	}
	want := filepath.Join(bareMachine(t), "postgresql-17", "bin")
	onPath := func(name string) string { return filepath.Join(os.Getenv("PATH"), name) }
	for name, path := range programs {
		must(t, os.Symlink(path, onPath(name)))
	}
	writeScript(t, onPath("go"), `if [ -d `+want+` ]; then echo `+want+`; else [ "$3" = -optional ]; fi`)
	writeScript(t, onPath("brew"), "echo 'no network'; exit 1")
	provide := func() (binDir, progress string, err error) {
		var stderr strings.Builder
		cmd := exec.Command("../../scripts/tools.sh", "postgresql")
		cmd.Stderr = &stderr
		stdout, err := cmd.Output()
		return strings.TrimSpace(string(stdout)), stderr.String(), err
	}

	if _, progress, err := provide(); err == nil || !strings.Contains(progress, "no network") {
		t.Errorf("with only a failing installer: %v\n%s", err, progress)
	}
	writeScript(t, onPath("micromamba"), `while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"`)
	if got, progress, err := provide(); err != nil || got != want || !strings.Contains(progress, "conda-forge") {
		t.Errorf("provided %q (%v), want %q:\n%s", got, err, want, progress)
	}
	if got, progress, err := provide(); err != nil || got != want || progress != "" {
		t.Errorf("once installed, provided %q (%v):\n%s", got, err, progress)
	}
}
