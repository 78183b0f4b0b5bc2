package cli

import (
	"bytes"
	"strings"
	"testing"
)

func execute(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut bytes.Buffer
	code = Run(t.Context(), args, nil, strings.NewReader(""), &out, &errOut)
	return out.String(), errOut.String(), code
}

func TestABadFlagOrDSNGetsOneClearLine(t *testing.T) {
	for want, args := range map[string][]string{
		"unknown long flag '--dns'":                  {"--dns=x"},
		`--statements.limit: "many" is not a whole`:  {"--statements.limit=many"},
		"indexes.limit is -1":                        {"--indexes.limit=-1"},
		`--collect.min-interval: "5" is not a durat`: {"--collect.min-interval=5"},
		"--log.level":                                {"--log.level=loud"},
		"invalid DSN: invalid port":                  {"--dsn=postgres://u:canary@127.0.0.1:port/db"},
		`unknown setting "sslmod"`:                   {"--dsn=host=127.0.0.1 sslmod=disable"},
		"give it as --dsn":                           {"postgres://u:canary@127.0.0.1/db"},
		"in quotes":                                  {"--dsn", "host=127.0.0.1", "password=canary"},
		"password file: open /nonexistent":           {"--password-file=/nonexistent"},
		"spans.limit is -1":                          {"--spans.limit=-1"},
		"--otlp.max-request-size":                    {"--otlp.max-request-size=big"},
		"--web.external-url: want an address":        {"--web.external-url=db1:10187"},
		"without a user":                             {"--web.external-url=http://u:canary@db1:10187"},
		"--web.config.file":                          {"--web.config.file=/nonexistent"},
	} {
		stdout, stderr, code := execute(t, args...)
		if code != exitError || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) || strings.Contains(stderr, "canary") {
			t.Errorf("%v: exit %d, stdout %q, stderr %q; want one line with %q", args, code, stdout, stderr, want)
		}
	}
}

func TestHelpAndVersionExitCleanly(t *testing.T) {
	for want, args := range map[string][]string{
		"--statements.limit=100": {"serve", "--help"}, "generate rules": {"--help"}, "pgflatline, version": {"--version"},
	} {
		if stdout, _, code := execute(t, args...); code != exitClean || !strings.Contains(stdout, want) {
			t.Errorf("%v: exit %d, no %q in %s", args, code, want, stdout)
		}
	}
}
