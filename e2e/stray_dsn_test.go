package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestADSNInTheWrongPlaceIsRefusedAndNotPrinted(t *testing.T) {
	t.Parallel()
	address, poll := testenv.FreeAddress(t), writeFile(t, "poll.sql", "SELECT :password, :host, :url")
	url, keywords, dsn := "postgres://u:canary@"+address+"/db", "host=127.0.0.1 password=canary", "--dsn=postgres://u@"+address+"/db"
	refused := func(args ...string) {
		t.Helper()
		if output, code := run(t, []string{"PGFLATLINE_DSN=" + url}, args...); code != 2 || strings.Contains(output, "canary") || !strings.Contains(output, "give it as --dsn") {
			t.Errorf("%q: exit %d: %s", args, code, output)
		}
	}
	for _, stray := range []string{
		url, keywords, "jdbc:postgresql://" + address + "/db?password=canary", "postgre://u:can/canary@" + address, "u:canary@" + address,
		"DATABASE_URL=" + url, "password = 'a canary'", "Host=127.0.0.1;Password=canary", "@" + writeFile(t, "arguments", url),
	} {
		for _, before := range [][]string{{}, {"help"}, {"generate"}, {"check"}, {"explain"}, {"explain", poll}, {"rehearse", poll}} {
			refused(append(before, stray)...)
		}
	}
	refused("--" + url)
	refused("explain", "@"+url)
	refused("explain", "--", "--dsn="+url)
	refused("rehearse", "host=127.0.0.1", "password=canary")

	flags, withValue := 0, regexp.MustCompile(`(?m)^\s+(--[\w.-]+)=`)
	for _, command := range [][]string{{"serve"}, {"demo"}, {"check"}, {"diagnose"}, {"explain", poll}, {"rehearse", poll}, {"generate", "rules"}, {"generate", "dashboards"}} {
		help, _ := run(t, nil, append(command, "--help")...)
		for _, match := range withValue.FindAllStringSubmatch(help, -1) {
			if flags++; !strings.HasSuffix(match[1], "dsn") {
				refused(append(command, match[1]+"="+url)...)
				refused(append(command, match[1], keywords)...)
			}
		}
	}
	if flags < 80 {
		t.Errorf("the help gave only %d flags", flags)
	}

	for want, args := range map[string][]string{
		"connection refused": {"explain", poll, dsn, "--param=password=x", "--param=host=a", "--param=url=https://a/?user=b&password=c", "--password-command=echo " + url},
		`host="a"`:           {"generate", "rules", `--selector=host="a", user="https://b"`, "--runbook-url=https://a.example/b", "--form=prometheusrule", "--resource.label=user=a"},
	} {
		if output, _ := run(t, nil, args...); !strings.Contains(output, want) || strings.Contains(output, "canary") {
			t.Errorf("%q: no %q in %.500s", args, want, output)
		}
	}
}
