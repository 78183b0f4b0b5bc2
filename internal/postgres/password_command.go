package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"
)

const (
	passwordCommandTimeout = 30 * time.Second
	maxPasswordBytes       = 64 << 10
)

// A passwordCommand is a program that prints a password. No error quotes its arguments or its output.
type passwordCommand struct {
	args    []string
	dir     string
	timeout time.Duration
}

// parsePasswordCommand splits a line as a shell would, but expands nothing. The program runs in dir.
func parsePasswordCommand(line, dir string) (c passwordCommand, err error) {
	parser := &shellwords.Parser{}
	c.timeout = passwordCommandTimeout
	switch c.args, err = parser.Parse(line); {
	case err != nil:
		return c, errors.New("the password command has an unclosed quote or an unquoted parenthesis")
	case parser.Position >= 0 || (len(c.args) > 0 && strings.Contains(c.args[0], "=")):
		return c, errors.New("the password command runs without a shell, so it cannot have | ; & < > or NAME=value: put those in a script")
	case len(c.args) == 0:
		return c, errors.New("the password command is empty")
	}
	if c.dir, err = filepath.Abs(dir); err != nil {
		return c, err
	}
	if program := c.args[0]; strings.Contains(program, "/") && !filepath.IsAbs(program) {
		c.args[0] = filepath.Join(c.dir, program)
	}
	if _, err := exec.LookPath(c.args[0]); err != nil {
		return c, fmt.Errorf("the password command cannot be run: %w", err)
	}
	return c, nil
}

func (c passwordCommand) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var output cappedWriter
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = c.dir, &output, time.Second
	killWithChildren(cmd)
	err := cmd.Run()
	name := "the password command " + filepath.Base(c.args[0])
	switch {
	case output.overflowed:
		return "", fmt.Errorf("%s printed more than %d kB", name, maxPasswordBytes>>10)
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // it left an agent running, which holds the pipe
		return onlyLine(output.text.String(), "the output of "+name)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%s did not end within %s", name, c.timeout)
	}
	return "", fmt.Errorf("%s failed: %w; its output is never logged, so run it yourself to see why", name, err)
}

type cappedWriter struct {
	text       strings.Builder
	overflowed bool
}

func (w *cappedWriter) Write(p []byte) (int, error) {
	if w.text.Len()+len(p) > maxPasswordBytes {
		w.overflowed = true
		return 0, io.ErrShortWrite
	}
	return w.text.Write(p)
}
