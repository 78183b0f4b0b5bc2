package postgres

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// publicSettings say how to reach a server, and are no secret. Each has libpq's variable beside it.
var publicSettings = [][2]string{
	{"sslmode", "PGSSLMODE"}, {"sslrootcert", "PGSSLROOTCERT"}, {"sslcert", "PGSSLCERT"}, {"sslkey", "PGSSLKEY"},
	{"sslnegotiation", "PGSSLNEGOTIATION"}, {"target_session_attrs", "PGTARGETSESSIONATTRS"}, {"options", "PGOPTIONS"},
	{"service", "PGSERVICE"}, {"passfile", "PGPASSFILE"},
}

var (
	keywordSetting = regexp.MustCompile(`(?s)(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|\S)*))`)
	escapedChar    = regexp.MustCompile(`(?s)\\(.)`)
)

// PublicDSN returns a keyword/value DSN for the same login that holds no password, and whether a password
// or a password command is lost that way. It is built up from known settings, so nothing else of the DSN can be in it.
func (c Credentials) PublicDSN() (dsn string, lacksPassword bool, err error) {
	config, err := c.config()
	if err != nil {
		return "", false, err
	}
	hosts, ports := hostsAndPorts(config)
	settings := [][2]string{{"host", strings.Join(hosts, ",")}, {"port", strings.Join(ports, ",")}, {"user", config.User}, {"dbname", config.Database}}
	given := givenSettings(c.libpqDSN())
	for _, setting := range publicSettings {
		settings = append(settings, [2]string{setting[0], cmp.Or(given.Get(setting[0]), os.Getenv(setting[1]))})
	}
	var parts []string
	for _, setting := range slices.DeleteFunc(settings, func(s [2]string) bool { return s[1] == "" }) {
		value := setting[1]
		if strings.ContainsAny(value, " \t\r\n'\\") {
			value = "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
		}
		parts = append(parts, setting[0]+"="+value)
	}
	return strings.Join(parts, " "), c.PasswordCommand != "" || (config.Password != "" && c.PasswordFile == ""), nil
}

// DSNHasPassword reports whether a password is written in the DSN itself.
func (c Credentials) DSNHasPassword() bool {
	dsn := c.libpqDSN()
	rest, isURL := strings.CutPrefix(dsn, "postgresql://")
	login, _, _ := splitURL(rest)
	return givenSettings(dsn).Has("password") || (isURL && strings.Contains(login, ":"))
}

// Addresses returns each host and port of the DSN, as host:port in lower case.
func (c Credentials) Addresses() (addresses []string, err error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	hosts, ports := hostsAndPorts(config)
	for i, host := range hosts {
		addresses = append(addresses, net.JoinHostPort(strings.ToLower(host), ports[i]))
	}
	return addresses, nil
}

func hostsAndPorts(config *pgconn.Config) (hosts, ports []string) {
	hosts, ports = []string{config.Host}, []string{strconv.Itoa(int(config.Port))}
	for _, fallback := range config.Fallbacks {
		// With sslmode=prefer each address comes twice.
		if port := strconv.Itoa(int(fallback.Port)); fallback.Host != hosts[len(hosts)-1] || port != ports[len(ports)-1] {
			hosts, ports = append(hosts, fallback.Host), append(ports, port)
		}
	}
	return hosts, ports
}

// givenSettings reads a DSN that the driver has accepted. The driver keeps only what it makes of them.
func givenSettings(dsn string) url.Values {
	if rest, isURL := strings.CutPrefix(dsn, "postgresql://"); isURL {
		_, _, query := splitURL(rest)
		given, _ := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
		for _, values := range given {
			slices.Reverse(values) // the last one counts
		}
		return given
	}
	given := url.Values{}
	for _, match := range keywordSetting.FindAllStringSubmatch(dsn, -1) {
		given.Set(match[1], escapedChar.ReplaceAllString(match[2]+match[3], "$1"))
	}
	return given
}
