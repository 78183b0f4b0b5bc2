package pgserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// installedMajor is what Homebrew and micromamba are asked for. apt gives the system's own version.
	installedMajor     = "17"
	installerTailLines = 3
)

// aptScript stops Debian's package from creating and starting its usual cluster on port 5432.
const aptScript = `set -e
dropin=/etc/postgresql-common/createcluster.d/pgflatline.conf
mkdir -p "${dropin%/*}"
trap 'rm -f "$dropin"' EXIT
trap 'exit 1' INT TERM
echo 'create_main_cluster = false' >"$dropin"
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq || true
apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 postgresql`

// installer returns the command that installs PostgreSQL one way, or why that way is closed.
type installer struct {
	name    string
	program string
	command func(ctx context.Context) ([]string, error)
}

var installers = []installer{
	{"apt", "apt-get", aptCommand},
	{"Homebrew", "brew", brewCommand},
	{"micromamba", "micromamba", micromambaCommand},
}

// Locate is Find, but installs PostgreSQL when there is none, and says so on progress.
func Locate(ctx context.Context, progress io.Writer) (binDir string, err error) {
	return locate(ctx, progress, Find)
}

func locate(ctx context.Context, progress io.Writer, find func() (string, error)) (string, error) {
	binDir, notFound := find()
	if !errors.Is(notFound, errNotFound) {
		return binDir, notFound
	}
	var obstacles []string
	for _, way := range installers {
		err := way.install(ctx, progress)
		if ctx.Err() != nil {
			return "", fmt.Errorf("install PostgreSQL: %w", context.Cause(ctx))
		}
		if err == nil {
			if binDir, err = find(); err == nil {
				return binDir, nil
			}
		}
		obstacles = append(obstacles, fmt.Sprintf("%s: %v", way.name, err))
	}
	return "", fmt.Errorf("%w, and could not install one (%s): install it, or set %s to its bin directory",
		notFound, strings.Join(obstacles, "; "), binDirVariable)
}

func (i installer) install(ctx context.Context, progress io.Writer) error {
	if _, err := exec.LookPath(i.program); err != nil {
		return errors.New("not on PATH")
	}
	command, err := i.command(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Found no usable PostgreSQL. Installing one with %s, which may take a few minutes.\n", i.name)
	// The server's user must be able to read what root installs.
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `umask 022 && exec "$@"`, "sh"}, command...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("%w: %s", err, strings.Join(lines[max(0, len(lines)-installerTailLines):], " "))
	}
	return nil
}

func aptCommand(ctx context.Context) ([]string, error) {
	command := []string{"/bin/sh", "-c", aptScript}
	if os.Geteuid() == 0 {
		return command, nil
	}
	if exec.CommandContext(ctx, "sudo", "-n", "true").Run() != nil {
		return nil, errors.New("needs root, or sudo without a prompt")
	}
	return append([]string{"sudo", "-n"}, command...), nil
}

func brewCommand(context.Context) ([]string, error) {
	return []string{"brew", "install", "postgresql@" + installedMajor}, nil
}

func micromambaCommand(context.Context) ([]string, error) {
	tools, err := makeToolsDir()
	if err != nil {
		return nil, err
	}
	return []string{
		"micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge",
		"--prefix", filepath.Join(tools, "postgresql-"+installedMajor), "postgresql=" + installedMajor,
	}, nil
}

func makeToolsDir() (string, error) {
	dir, err := ToolsDir()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Someone else may have created it since the first look.
	if _, err := ToolsDir(); err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}
