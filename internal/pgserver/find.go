package pgserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	binDirVariable = "PGFLATLINE_PG_BIN"
	toolsVariable  = "PGFLATLINE_TOOLS"
	oldestMajor    = 13

	installAdvice = `Install it with "apt install postgresql", "brew install postgresql@17" or ` +
		`"micromamba install -c conda-forge postgresql", or set ` + binDirVariable + " to its bin directory"
)

// ErrNotFound means that installing PostgreSQL would help.
var ErrNotFound = fmt.Errorf("found no PostgreSQL %d or later with pg_stat_statements", oldestMajor)

// systemPatterns are where Debian, Red Hat and Homebrew keep servers that are not on PATH.
var systemPatterns = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
}

var (
	majorInVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
	majorInPath    = regexp.MustCompile(`(\d+)[^/]*/bin$`)
)

// Find returns the directory of an installed PostgreSQL that Start can use. It takes
// $PGFLATLINE_PG_BIN if set, else the first of PATH, the system's packages and ToolsDir.
// It installs nothing.
func Find() (binDir string, err error) {
	return find(systemPatterns)
}

func find(patterns []string) (string, error) {
	owner, err := serverAccount()
	if err != nil {
		return "", err
	}
	if chosen := os.Getenv(binDirVariable); chosen != "" {
		if chosen, err = filepath.Abs(chosen); err == nil {
			err = checkUsable(owner, chosen)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", binDirVariable, err)
		}
		return chosen, nil
	}

	candidates := append(onPath(), newestFirst(patterns...)...)
	tools, toolsErr := ToolsDir()
	if toolsErr == nil {
		candidates = append(candidates, newestFirst(filepath.Join(tools, "postgresql-*", "bin"))...)
	}
	var rejections []string
	for _, dir := range candidates {
		err := checkUsable(owner, dir)
		if err == nil {
			return dir, nil
		}
		rejections = append(rejections, err.Error())
	}
	if toolsErr != nil {
		rejections = append(rejections, toolsErr.Error())
	}
	if len(rejections) == 0 {
		return "", fmt.Errorf("%w. %s", ErrNotFound, installAdvice)
	}
	return "", fmt.Errorf("%w (%s). %s", ErrNotFound, strings.Join(slices.Compact(rejections), "; "), installAdvice)
}

// onPath follows links, because initdb and the extensions lie beside the real program.
func onPath() []string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
		if err == nil && filepath.IsAbs(dir) {
			dirs = append(dirs, filepath.Dir(program))
		}
	}
	return dirs
}

func newestFirst(patterns ...string) []string {
	var dirs []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		slices.SortStableFunc(matches, func(a, b string) int {
			return cmp.Compare(firstNumber(majorInPath, b), firstNumber(majorInPath, a))
		})
		dirs = append(dirs, matches...)
	}
	return dirs
}

func firstNumber(pattern *regexp.Regexp, text string) int {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return number
}

func checkUsable(owner account, binDir string) error {
	for _, program := range []string{"postgres", "initdb", "pg_ctl"} {
		if _, err := exec.LookPath(filepath.Join(binDir, program)); err != nil {
			return fmt.Errorf("%s has no %s", binDir, program)
		}
	}
	version, err := owner.command(context.Background(), filepath.Join(binDir, "postgres"), "--version").Output()
	if err != nil {
		return fmt.Errorf("%s does not run as the server's user: %w", binDir, err)
	}
	if firstNumber(majorInVersion, string(version)) < oldestMajor {
		return fmt.Errorf("%s has %q, and %d or later is needed", binDir, strings.TrimSpace(string(version)), oldestMajor)
	}
	if !hasStatementsLibrary(binDir) {
		return fmt.Errorf("%s lacks pg_stat_statements, which is often in a contrib package", binDir)
	}
	return nil
}

// hasStatementsLibrary looks for the file itself, since pg_config is often packaged apart from the server.
func hasStatementsLibrary(binDir string) bool {
	program, err := filepath.EvalSymlinks(filepath.Join(binDir, "postgres"))
	if err != nil {
		return false
	}
	prefix := os.DirFS(filepath.Dir(filepath.Dir(program)))
	return slices.ContainsFunc([]string{"lib*", "lib*/postgresql*", "lib*/pgsql"}, func(libDir string) bool {
		matches, _ := fs.Glob(prefix, libDir+"/pg_stat_statements.*")
		return len(matches) > 0
	})
}

// ToolsDir returns where programs are installed without root; it may not exist yet.
// It is outside $HOME so that the server's user can read it when we are root. Others can
// create names there, so a directory that is not ours alone is refused.
func ToolsDir() (string, error) {
	dir, err := filepath.Abs(cmp.Or(os.Getenv(toolsVariable), fmt.Sprintf("/var/tmp/pgflatline-tools-%d", os.Geteuid())))
	if err != nil {
		return "", err
	}
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return dir, nil
		case err != nil:
			return "", fmt.Errorf("tools directory: %w", err)
		case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
			return "", fmt.Errorf("another user owns the tools directory %s: set %s to one of your own", dir, toolsVariable)
		case info.IsDir() && info.Mode().Perm()&0o002 != 0:
			return "", fmt.Errorf("anyone can write to the tools directory %s: set %s to one of your own", dir, toolsVariable)
		}
	}
	return dir, nil
}
