package rules

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// leadingMatcher captures a matcher's name, operator and quoted value, and takes the comma after it.
var leadingMatcher = regexp.MustCompile(
	`^([a-zA-Z_][a-zA-Z0-9_]*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `)\s*(?:,\s*|$)`)

// parseSelector checks PromQL label matchers, with or without braces, and returns each in one spelling.
func parseSelector(selector string) ([]string, error) {
	if !utf8.ValidString(selector) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	rest := strings.TrimSpace(selector)
	if strings.HasPrefix(rest, "{") && strings.HasSuffix(rest, "}") {
		rest = strings.TrimSpace(rest[1 : len(rest)-1])
	}
	var matchers []string
	for rest != "" {
		parts := leadingMatcher.FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf(`cannot read %#q: want matchers with quoted values, such as job="pgflatline",datname!~"test.*"`, rest)
		}
		name, operator := parts[1], parts[2]
		// Such a matcher would silently match everything or nothing.
		if metrics.UseOf(name) == metrics.DetailLabel {
			return nil, fmt.Errorf("cannot select on %s: use datname, user, queryid or a label of the target", name)
		}
		value, err := unquote(parts[3])
		if err != nil {
			return nil, fmt.Errorf("the value for %s has a bad escape: write a backslash as two", name)
		}
		if strings.HasSuffix(operator, "~") {
			if err := checkPattern(value); err != nil {
				return nil, fmt.Errorf("the value for %s is not a regular expression: %w", name, err)
			}
		}
		matchers = append(matchers, name+operator+strconv.QuoteToASCII(value))
		rest = rest[len(parts[0]):]
	}
	return matchers, nil
}

// unquote differs from strconv.Unquote in that single quotes hold a string, as in PromQL.
func unquote(quoted string) (string, error) {
	quote, rest := quoted[0], quoted[1:len(quoted)-1]
	if quote == '`' {
		return rest, nil
	}
	var value []byte
	for rest != "" {
		char, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil {
			return "", err
		}
		if multibyte {
			value = utf8.AppendRune(value, char)
		} else {
			value = append(value, byte(char))
		}
		rest = tail
	}
	return string(value), nil
}

// checkPattern compiles a pattern both bare and anchored, as Prometheus does.
func checkPattern(pattern string) error {
	for _, form := range []string{pattern, "^(?:" + pattern + ")$"} {
		var invalid *syntax.Error
		if _, err := regexp.Compile(form); errors.As(err, &invalid) {
			// The whole message would repeat the pattern, line breaks included.
			return errors.New(invalid.Code.String())
		}
	}
	return nil
}
