package diagnose

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const maxStatementBytes = 1 << 20

// ReadStatement returns the one statement in a file.
func ReadStatement(file io.Reader) (string, error) {
	text, err := readText(file)
	if err != nil {
		return "", err
	}
	return onlyStatement(text)
}

func readText(file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxStatementBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxStatementBytes:
		return "", errors.New("it is larger than the limit of 1 MiB")
	case !utf8.Valid(content) || slices.Contains(content, 0):
		return "", errors.New("it is not UTF-8 text")
	}
	return string(content), nil
}

func onlyStatement(text string) (string, error) {
	statements := sqltext.Split(text)
	switch {
	case len(statements) == 0:
		return "", errors.New("it has no statement")
	case len(statements) > 1:
		return "", fmt.Errorf("it has %d statements, and only one is run: give each a file of its own", len(statements))
	}
	kind := sqltext.KindOf(statements[0])
	if kind == sqltext.Utility || kind == sqltext.Call || kind == sqltext.Unknown || sqltext.Tokens(statements[0])[0].Is("prepare") {
		return "", errors.New("it must hold a SELECT, INSERT, UPDATE, DELETE or MERGE, with no EXPLAIN or PREPARE before it")
	}
	return statements[0], nil
}
