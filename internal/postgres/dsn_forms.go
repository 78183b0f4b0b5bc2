package postgres

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// urlScheme matches libpq's, JDBC's with or without a wrapping driver, and SQLAlchemy's.
var urlScheme = regexp.MustCompile(`^(jdbc:(?:[\w-]+:)?)?postgres(?:ql)?(\+\w+)?://`)

// driverTuning are the parameters of pgJDBC, Prisma and SQLAlchemy that say nothing about the login.
var driverTuning = regexp.MustCompile(`^(?i:connection_limit|socket_timeout|statement_cache_size|max_(idle_)?connection_lifetime|` +
	`prepared_statement_cache_size|async_fallback|ApplicationName|assumeMinServerVersion|autosave|cleanupSavepoints|binaryTransfer\w*|` +
	`defaultRowFetchSize|loginTimeout|socketTimeout|cancelSignalTimeout|tcpKeepAlive|tcpNoDelay|prepareThreshold|preparedStatementCache\w+|` +
	`preferQueryMode|reWriteBatchedInserts|stringtype|readOnly(Mode)?|loggerLevel|logUnclosedConnections|logServerErrorDetail|` +
	`loadBalanceHosts|hostRecheckSeconds|charSet|useUnicode|characterEncoding|escapeSyntaxCallMode|serverTimezone|(send|receive)BufferSize|adaptiveFetch\w*|` +
	`maxResultBuffer|databaseMetadataCache\w+|unknownLength|disableColumnSanitiser|sslfactory)$`)

var jdbcServerTypes = map[string]string{
	"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
	"preferSecondary": "prefer-standby", "preferSlave": "prefer-standby", "preferPrimary": "any",
}

// inLibpqForm rewrites the URL of another driver as libpq's. It works on the text and leaves
// the rest as it is, so that a mistyped password is still recognised afterwards.
func inLibpqForm(dsn string) string {
	scheme := urlScheme.FindStringSubmatch(dsn)
	if scheme == nil {
		return dsn
	}
	jdbc, sqlAlchemy := scheme[1] != "", scheme[2] != ""
	login, location, query := splitURL(dsn[len(scheme[0]):])
	if jdbc || sqlAlchemy {
		query = strings.ReplaceAll(query, "+", "%20")
	}
	given, _ := url.ParseQuery(query)
	var params []string
	for param := range strings.SplitSeq(query, "&") {
		switch key, value, _ := strings.Cut(param, "="); {
		case driverTuning.MatchString(key):
		case key == "currentSchema":
			params = append(params, "search_path="+value)
		case key == "connectTimeout":
			params = append(params, "connect_timeout="+value)
		case key == "channelBinding":
			params = append(params, "channel_binding="+value)
		case key == "gssEncMode":
			params = append(params, "gssencmode="+value)
		case key == "targetServerType":
			params = append(params, "target_session_attrs="+cmp.Or(jdbcServerTypes[value], value))
		case key == "schema":
			// PgBouncer refuses a search_path at start-up.
			if schema := given.Get(key); schema != "" && schema != "public" && given.Get("pgbouncer") != "true" {
				params = append(params, "search_path="+strings.ReplaceAll(url.QueryEscape(sqltext.QuoteName(schema)), "+", "%20"))
			}
		case key == "sslaccept", key == "ssl" && (jdbc || sqlAlchemy):
		case key == "options":
			params = append(params, "options="+strings.ReplaceAll(value, "=", "%3D"))
		case param != "":
			params = append(params, param)
		}
	}
	if mode := sslModeOf(given, jdbc, sqlAlchemy); mode != "" {
		params = append(params, "sslmode="+url.QueryEscape(mode))
	}
	if len(params) > 0 {
		location += "?" + strings.Join(params, "&")
	}
	return "postgresql://" + login + location
}

// sslModeOf returns the sslmode that checks as much as the other driver would, or "" if the URL's own does.
func sslModeOf(given url.Values, jdbc, sqlAlchemy bool) string {
	switch ssl := strings.ToLower(given.Get("ssl")); {
	case given.Get("sslaccept") == "strict" && given.Get("sslmode") != "disable":
		return "verify-full"
	case given.Has("sslmode") || !given.Has("ssl") || ssl == "false" || (!jdbc && !sqlAlchemy):
		return ""
	case strings.HasSuffix(given.Get("sslfactory"), ".NonValidatingFactory"):
		return "require"
	case slices.Contains([]string{"", "true"}, ssl):
		return "verify-full"
	default:
		return ssl
	}
}

// splitURL splits what follows the scheme as libpq does. The first @ ends the login, unless a / comes
// before it, so a password may hold a question mark. The login keeps its @.
func splitURL(rest string) (login, location, query string) {
	if at := strings.IndexAny(rest, "@/"); at >= 0 && rest[at] == '@' {
		login, rest = rest[:at+1], rest[at+1:]
	}
	location, query, _ = strings.Cut(rest, "?")
	return login, location, query
}

var (
	variableAssignment = regexp.MustCompile(`^(export\s+)?[\w.]+\s*(=|:\s)\s*(["']?[\w+:]+://|["']\w+=)`)
	dotNetString       = regexp.MustCompile(`(?i)(^|;)\s*(host|server|data source)\s*=[^;=]*;\s*[a-z ]+=|;\s*(host|server)\s*=`)
	anyScheme          = regexp.MustCompile(`^[a-z][a-z0-9+:]*://`)
)

// mistakenForm says what a DSN that was refused is instead, or returns nil.
func mistakenForm(dsn string) error {
	switch {
	case urlScheme.MatchString(dsn):
		return nil
	case variableAssignment.MatchString(dsn):
		return errors.New("invalid DSN: it starts with a variable's name, such as DATABASE_URL=; give only the value, without quotes")
	case strings.HasPrefix(dsn, `"`), strings.HasPrefix(dsn, "'"):
		return errors.New("invalid DSN: it is in quotes; give only what is between them")
	case dotNetString.MatchString(dsn):
		return errors.New(`invalid DSN: it is a .NET connection string, with semicolons; write it as "host=HOST port=PORT user=USER dbname=DATABASE"`)
	case anyScheme.MatchString(dsn):
		return errors.New("invalid DSN: a URL must start with postgres://, postgresql://, postgresql+DRIVER:// or jdbc:postgresql://")
	}
	return nil
}
