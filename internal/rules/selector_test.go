package rules

import (
	"slices"
	"strings"
	"testing"
)

func TestSelectorsAreReadAsPromQLReadsThem(t *testing.T) {
	for selector, want := range map[string]string{
		``:                               ``,
		` { } `:                          ``,
		"job=\"pg\"\r\n":                 `job="pg"`,
		`{ job = "pg" , env != '' , }`:   `job="pg" env!=""`,
		`a='it\'s "so"',b!~"x,y}"`:       `a="it's \"so\"" b!~"x,y}"`,
		"datname=~`app\\d+`":             `datname=~"app\\d+"`,
		"datname=\"caf\u00e9\uFFFD\\n\"": `datname="caf\u00e9\ufffd\n"`,
	} {
		matchers, err := parseSelector(selector)
		if got := strings.Join(matchers, " "); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", selector, got, err, want)
		}
	}
}

func TestABadSelectorIsRefusedWithItsCause(t *testing.T) {
	for selector, want := range map[string]string{
		`job=pg`:           "quoted values",
		`job="a" env="b"`:  "cannot read",
		`{job="a"`:         "cannot read",
		`up{job="a"}`:      "cannot read",
		`job="a"} or up{`:  "cannot read",
		`job="a",,`:        "cannot read `,`",
		`job=~"a\d"`:       "bad escape",
		`job=~"(a"`:        "missing closing )",
		`job!~"a)(b"`:      "not a regular expression",
		`kind="select"`:    "cannot select on kind",
		`toplevel="false"`: "cannot select on toplevel",
		"job=\"\xff\"":     "UTF-8",
	} {
		if _, err := parseSelector(selector); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", selector, err, want)
		}
	}
}

func FuzzParseSelector(f *testing.F) {
	for _, seed := range []string{`job="pg"`, `{a=~'x\'|y', b!="\xff",}`, "a!~`(\n`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, selector string) {
		matchers, err := parseSelector(selector)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error is not one line: %q", err)
			}
			return
		}
		if again, err := parseSelector(strings.Join(matchers, ",")); err != nil || !slices.Equal(again, matchers) {
			t.Fatalf("%q was read back as %q, %v", matchers, again, err)
		}
	})
}
