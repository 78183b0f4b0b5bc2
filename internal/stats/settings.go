package stats

import (
	"maps"
	"regexp"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

var plannerSetting = regexp.MustCompile(`^(enable_\w+|(seq|random)_page_cost|cpu_\w+_cost|effective_cache_size|\w+_collapse_limit|` +
	`plan_cache_mode|work_mem|hash_mem_multiplier|constraint_exclusion|default_statistics_target|search_path|timezone)$`)

// AffectsPlans reports whether a setting changes how a statement is read or planned, and does nothing else.
func AffectsPlans(setting string) bool { return plannerSetting.MatchString(strings.ToLower(setting)) }

// SearchPath returns the schemas of a search_path setting.
func SearchPath(setting, role string) (schemas []string) {
	for _, token := range sqltext.Tokens(strings.ReplaceAll(strings.ReplaceAll(setting, `"$user"`, "$user"), "$user", sqltext.QuoteName(role))) {
		if token.Name() != "" {
			schemas = append(schemas, token.Name())
		}
	}
	return schemas
}

// SetInSession applies the client's own SET statements.
func (c *Catalog) SetInSession(settings map[string]string, role string) {
	maps.Copy(c.Settings, settings)
	c.SearchPath = SearchPath(c.Settings["search_path"], role)
}

// QuotedSearchPath writes the path as SET takes it, so that one name with a comma does not pass for two.
func (c *Catalog) QuotedSearchPath() string {
	names := make([]string, len(c.SearchPath))
	for n, name := range c.SearchPath {
		names[n] = sqltext.QuoteName(name)
	}
	return strings.Join(names, ", ")
}
