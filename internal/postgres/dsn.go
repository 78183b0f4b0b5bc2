package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const applicationName = "pgflatline"

// Credentials say where a server is and how to log in.
type Credentials struct {
	// DSN is a URL or keyword/value string. Empty means libpq's PG* variables.
	DSN string
	// PasswordFile, if set, overrides the DSN's password.
	PasswordFile string
	// PasswordCommand, if set, is a program with its arguments that prints the password. It runs in CommandDir.
	PasswordCommand, CommandDir string
}

// sessionSettings may be sent to the server at start-up. Any other key is
// refused here, because it may be a piece of a password that the server would echo.
var sessionSettings = []string{
	"application_name", "options", "search_path", "role", "timezone", "datestyle", "client_encoding", "work_mem",
	"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "default_transaction_read_only", "row_security",
}

// otherClientsSettings are understood by libpq or other drivers and mean nothing to this one.
var otherClientsSettings = regexp.MustCompile(`^(keepalives\w*|tcp_user_timeout|fallback_application_name|sslcompression|` +
	`gssencmode|binary_parameters|pgbouncer|pool_\w+|statement_cache_capacity|description_cache_capacity|default_query_exec_mode)$`)

// unsupportedSettings are libpq's, and matter too much to be ignored.
var unsupportedSettings = regexp.MustCompile(`^(hostaddr|sslcrl|sslcrldir|ssl_(min|max)_protocol_version|load_balance_hosts|requirepeer)$`)

var passwordKey = regexp.MustCompile(`(?i)(password|passwd|pwd)\s*=`)

var plainWord = regexp.MustCompile(`^[a-zA-Z_.]+$`)

var errAmbiguousDSN = errors.New("invalid DSN: a password seems to run into another field; " +
	"percent-encode @ : / ? # in a URL, quote values in a keyword DSN, or use --password-file")

// Validate reports a DSN that cannot be parsed, a password file that cannot be read, or a password command that cannot be run.
func (c Credentials) Validate() error {
	if c.PasswordCommand != "" {
		if c.PasswordFile != "" {
			return errors.New("give a password file or a password command, not both")
		}
		if _, err := parsePasswordCommand(c.PasswordCommand, c.CommandDir); err != nil {
			return err
		}
	}
	_, err := c.config()
	return err
}

func (c Credentials) libpqDSN() string {
	return inLibpqForm(strings.TrimSpace(strings.TrimPrefix(c.DSN, "\ufeff")))
}

// config is called for every connection, so that rotated passwords and
// certificates are picked up. Its errors never quote the DSN.
func (c Credentials) config() (*pgconn.Config, error) {
	dsn := c.libpqDSN()
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, cmp.Or(mistakenForm(dsn), err)
	}
	if c.PasswordFile != "" {
		if config.Password, err = readPassword(c.PasswordFile); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func parseDSN(dsn string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return nil, describeParseError(err)
	}
	if passwordStrayed(dsn, config) {
		return nil, errAmbiguousDSN
	}
	return config, vetRuntimeParams(dsn, config.RuntimeParams)
}

// describeParseError keeps the fixed words of pgx's message. The rest quotes the input.
func describeParseError(err error) error {
	var parseErr *pgconn.ParseConfigError
	if !errors.As(err, &parseErr) {
		return errors.New("invalid DSN")
	}
	blank := *parseErr
	blank.ConnString = ""
	reason := strings.TrimPrefix(blank.Error(), "cannot parse ``: ")
	if end := strings.IndexAny(reason, `(:"`); end >= 0 {
		reason = strings.TrimSpace(reason[:end])
	}
	var pathErr *fs.PathError
	switch {
	case errors.As(err, &pathErr) && !passwordKey.MatchString(pathErr.Path):
		return fmt.Errorf("invalid DSN: %s: %w", reason, pathErr)
	case strings.Contains(reason, "TLS"):
		return fmt.Errorf("invalid DSN: %s: check sslmode, sslcert, sslkey and sslrootcert", reason)
	}
	return fmt.Errorf("invalid DSN: %s; expected postgres://USER@HOST:PORT/DATABASE or \"host=HOST user=USER dbname=DATABASE\"", reason)
}

// passwordStrayed spots DSNs that parse, but with part of the password in a
// field that connection errors print.
func passwordStrayed(dsn string, config *pgconn.Config) bool {
	// user:password, typed as the name.
	if strings.Contains(config.User, ":") {
		return true
	}
	fields := []string{config.User, config.Database, config.Host}
	for _, fallback := range config.Fallbacks {
		fields = append(fields, fallback.Host)
	}
	for _, host := range fields[2:] {
		if !strings.HasPrefix(host, "/") && strings.ContainsAny(host, "@=") {
			return true
		}
	}
	for _, field := range slices.AppendSeq(fields, maps.Values(config.RuntimeParams)) {
		if passwordKey.MatchString(field) || strings.Contains(field, "://") {
			return true
		}
	}
	rest, isURL := strings.CutPrefix(dsn, "postgresql://")
	if !isURL {
		return false
	}
	// After the login, only a parameter's value may have an @.
	_, location, parameters := splitURL(rest)
	firstKey, _, _ := strings.Cut(parameters, "=")
	return strings.Contains(location+firstKey, "@")
}

func vetRuntimeParams(dsn string, params map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(params)) {
		switch before, after, _ := strings.Cut(dsn, key+"="); {
		case key == "gssencmode" && params[key] == "require":
			return errors.New("invalid DSN: gssencmode=require is not supported; use sslmode")
		case unsupportedSettings.MatchString(key):
			return fmt.Errorf("invalid DSN: libpq's setting %s is not supported", key)
		case otherClientsSettings.MatchString(key):
			delete(params, key)
		case slices.Contains(sessionSettings, strings.ToLower(key)):
		case plainWord.MatchString(key) && !passwordKey.MatchString(before) && !strings.Contains(after, "@"):
			return fmt.Errorf("invalid DSN: unknown setting %q", key)
		default:
			return errors.New("invalid DSN: it has an unknown setting (not shown: it may be part of a password); " +
				"to have it named, leave the password out; a URL starts with postgres://, and a value with spaces needs single quotes")
		}
	}
	if params["application_name"] == "" {
		params["application_name"] = applicationName
	}
	return nil
}

func readPassword(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil && strings.ContainsAny(path, "=@") {
		return "", fmt.Errorf("reading the password file, whose name looks like a DSN: %w", errors.Unwrap(err))
	} else if err != nil {
		return "", fmt.Errorf("reading the password file: %w", err)
	}
	return onlyLine(string(content), "the password file "+path)
}

// onlyLine ignores what editors and programs add around a password: a byte order mark and trailing blanks.
func onlyLine(text, source string) (string, error) {
	password := strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), " \t\r\n")
	switch {
	case password == "":
		return "", fmt.Errorf("%s is empty", source)
	case strings.ContainsAny(password, "\r\n\x00"):
		return "", fmt.Errorf("%s must hold one line of UTF-8 text", source)
	}
	return password, nil
}
