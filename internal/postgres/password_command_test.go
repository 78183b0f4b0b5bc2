package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestThePasswordCommandRunsAgainOnlyWhenALoginIsRefused(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE ROLE watcher LOGIN PASSWORD 'first'")
	dir := t.TempDir()
	writeFile(t, dir, "token", "first\r\n")
	server, ctx := open(t, Credentials{DSN: pg.DSNAs("watcher", "", "postgres"), PasswordCommand: `sh -c 'printf x >>runs; cat token'`, CommandDir: dir})
	now := time.Now()
	server.passwords.now = func() time.Time { return now }
	logInThrice := func(step, wantState string, wantRuns int) {
		t.Helper()
		for range 3 {
			if _, err := ask(ctx, server, "postgres", "SELECT ''"); SQLState(err) != wantState || (err == nil) != (wantState == "") {
				t.Fatalf("%s: %v", step, err)
			}
		}
		if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); len(runs) != wantRuns {
			t.Fatalf("%s: %d runs, want %d", step, len(runs), wantRuns)
		}
	}
	logInThrice("at first", "", 1)
	pg.Exec(t, "postgres", "ALTER ROLE watcher PASSWORD 'second'")
	writeFile(t, dir, "token", "second")
	logInThrice("after a rotation", "", 2)
	pg.Exec(t, "postgres", "ALTER ROLE watcher PASSWORD 'third'")
	logInThrice("while the command is behind", invalidPassword, 3)
	writeFile(t, dir, "token", "third")
	now = now.Add(passwordRetryDelay)
	logInThrice("once it has caught up", "", 4)
}

func TestABadPasswordCommandIsExplainedWithoutItsOutput(t *testing.T) {
	for line, want := range map[string]string{
		`sh -c 'echo canary; echo canary >&2; exit 3'`: "exit status 3",
		`printf 'canary\ncanary'`:                      "one line",
		`true canary`:                                  "is empty",
		`yes canary`:                                   "more than 64 kB",
		`echo canary | cat`:                            "without a shell",
		`TOKEN=canary env`:                             "without a shell",
		`echo 'canary`:                                 "unclosed quote",
		`./missing canary`:                             "no such file",
		` `:                                            "is empty",
	} {
		command, err := parsePasswordCommand(line, t.TempDir())
		if err == nil {
			_, err = command.run(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ReplaceAll(err.Error(), t.Name(), ""), "canary") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestThePasswordCommandExpandsNothing(t *testing.T) {
	command, err := parsePasswordCommand("echo $HOME * `id` $(id) \"a  b\"", "")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := command.run(t.Context()); got != "$HOME * `id` $(id) a  b" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAHungPasswordCommandEndsWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	command, err := parsePasswordCommand(`sh -c 'sleep 600 & echo $! >child; wait'`, dir)
	if err != nil {
		t.Fatal(err)
	}
	command.timeout = 2 * time.Second
	if _, err := command.run(t.Context()); err == nil || !strings.Contains(err.Error(), "did not end within 2s") {
		t.Fatal(err)
	}
	pid, err := os.ReadFile(filepath.Join(dir, "child"))
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the child to end", func() error {
		// A zombie, which a container may never reap, has no command line.
		if line, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline"); len(line) > 0 {
			return errors.New("it runs")
		}
		return nil
	})
}

func TestThePasswordCacheOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow = 20 * time.Second
		runs, broken := 0, false
		cache := &passwordCache{now: time.Now, fetch: func() (string, error) {
			time.Sleep(slow)
			if runs++; broken {
				return "", errors.New("broken")
			}
			return fmt.Sprint("token ", runs), nil
		}}
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			scrape, cancel := context.WithTimeout(t.Context(), slow/2)
			defer cancel()
			got, err := cache.get(scrape, "")
			if cache.wait(); err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		expect(0, "still running")
		expect(0, "token 1")
		expect(passwordRefreshAge, "token 1")
		expect(0, "token 2")
		broken = true
		expect(passwordRefreshAge, "token 2")
		expect(0, "token 2")
		expect(passwordMaxAge, "still running")
		if expect(0, "broken"); runs != 4 {
			t.Errorf("%d runs", runs)
		}
	})
}
