// Package dashboards defines the Grafana dashboards. They read only the exporter's
// own series, and share the rules' window, selector and labels.
package dashboards

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

// A File is one dashboard's JSON.
type File struct {
	Name    string
	Content []byte
}

type definition struct {
	uid, title, description, from string
	variables                     []cog.Builder[dashboard.VariableModel]
	panels                        []panel
}

// Generate returns the dashboards, or names the option that is unusable.
func Generate(options rules.Options) ([]File, error) {
	builder, err := rules.NewBuilder(options)
	if err != nil {
		return nil, err
	}
	q := queries{Builder: builder, server: append(slices.Clone(options.Labels), "instance")}
	var files []File
	for _, b := range []definition{q.flatLine(), q.query(), q.queues(), q.relations(), q.traces()} {
		content, err := q.render(b)
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.uid, err)
		}
		files = append(files, File{Name: b.uid + ".json", Content: append(content, '\n')})
	}
	return files, nil
}

func (q queries) render(b definition) ([]byte, error) {
	tags := []string{"pgflatline"}
	//nolint:staticcheck // Its successor needs Grafana 12, and cannot be provisioned from a file on earlier ones.
	builder := dashboard.NewDashboardBuilder("pgflatline / "+b.title).Uid(b.uid).Description(b.description).Tags(tags).
		Time(b.from, "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("pgflatline").Type(dashboard.DashboardLinkTypeDashboards).Tags(tags).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus").Current(option("default", "default")))
	for n, label := range q.server {
		servers := q.Series(metrics.Name("up"), variableMatchers(q.server[:n]...)...)
		builder.WithVariable(multiVariable(label, label, fmt.Sprintf("label_values(%s, %s)", servers, label)))
	}
	databases := by("group", "datname", q.ofServer("statement_calls_total")+" or "+q.ofServer("table_size_bytes"))
	builder.WithVariable(multiVariable("datname", "database", "query_result("+databases+")").Regex(`/datname="(.*)"/`))
	for _, variable := range b.variables {
		builder.WithVariable(variable)
	}
	for _, p := range b.panels {
		builder.WithPanel(p)
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	built.Links[0].Placement = nil // the builder's default tucks the links away in a menu
	for n := range built.Panels {
		built.Panels[n].Panel.Id = new(uint32(n + 1))
	}
	return json.MarshalIndent(struct {
		dashboard.Dashboard        //nolint:staticcheck // See the builder.
		Annotations         object `json:"annotations"`
	}{built, object{"list": []object{q.changeMarks()}}}, "", "  ")
}

func option(text, value string) dashboard.VariableOption {
	return dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: &text}, Value: dashboard.StringOrArrayOfString{String: &value}}
}

// multiVariable is a variable for any number of a query's values, all at first.
func multiVariable(name, title, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(title).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Multi(true).IncludeAll(true).AllValue(".*").Sort(dashboard.VariableSortAlphabeticalAsc).Current(option("All", "$__all"))
}

// variableMatchers matches labels against the variables of the same names.
func variableMatchers(labels ...string) []string {
	matchers := make([]string, len(labels))
	for i, label := range labels {
		matchers[i] = fmt.Sprintf(`%s=~"$%[1]s"`, label)
	}
	return matchers
}

func list(labels ...[]string) string { return strings.Join(slices.Concat(labels...), ", ") }
