package dashboards

import (
	"fmt"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// A column of a table shows a label, the value of a query, or what Grafana calculates from two others.
type column struct {
	title, label, unit string
	// expr gives the value. In a label's column it is optional, and is a query that has the label.
	expr string
	// left and right are other columns' titles.
	left, operator, right string
	width                 int
	wrap                  bool
	// link, if set, is where a click on the column goes.
	link string
	// words, if set, are shown in place of the values.
	words map[int]string
}

const valueWidth = 125

func labelColumn(title, label string, width int) column {
	return column{title: title, label: label, width: width}
}

func valueColumn(title, unit, expr string) column {
	return column{title: title, unit: unit, expr: expr, width: valueWidth}
}

func calculatedColumn(title, unit, left, operator, right string) column {
	return column{title: title, unit: unit, left: left, operator: operator, right: right, width: valueWidth}
}

func (c column) properties() []dashboard.DynamicConfigValue {
	// A missing value is not the table's own "nothing found".
	properties := []dashboard.DynamicConfigValue{{Id: "noValue", Value: "–"}}
	add := func(id string, value any) {
		properties = append(properties, dashboard.DynamicConfigValue{Id: id, Value: value})
	}
	if c.label != "" {
		c.unit = units.String // else a query ID would be shown as a number, and lose digits
	}
	add("unit", c.unit)
	if c.operator != "" {
		add("mappings", []object{{"type": "special", "options": object{"match": "nan", "result": object{"text": "–"}}}})
	}
	if c.words != nil {
		options := object{}
		for value, text := range c.words {
			options[fmt.Sprint(value)] = object{"text": text}
		}
		add("mappings", []object{{"type": "value", "options": options}})
	}
	if c.width > 0 {
		add("custom.width", c.width)
	}
	if c.wrap {
		add("custom.cellOptions", object{"type": "auto", "wrapText": true})
	}
	if c.link != "" {
		add("links", []object{{"title": "Open the query's history", "url": c.link}})
	}
	return properties
}

type object = map[string]any

// tablePanel has a row for each series of its first value, and is sorted by that. Grafana
// drops the labels that have no column, and joins the queries on those that they all have.
func tablePanel(f panelInfo, empty string, columns ...column) *table.PanelBuilder {
	builder := table.NewPanelBuilder().Title(f.title).Description(f.description).Span(f.width).Height(f.height).
		Datasource(datasource).Unit(units.NoUnit).NoValue(empty).Filterable(true).Inspect(true)
	queries := len(slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.expr == "" }))
	fieldOf, titleOf, order := map[string]string{}, map[string]string{}, map[string]int{}
	var fields []string
	var lead string
	var calculations []object
	n := 0
	for position, c := range columns {
		field := c.label
		switch {
		case c.operator != "":
			field = c.title
			calculations = append(calculations, object{
				"mode": "binary", "alias": field, "binary": object{"left": fieldOf[c.left], "operator": c.operator, "right": fieldOf[c.right]},
			})
		case c.label == "":
			if field = "Value"; queries > 1 {
				field = fmt.Sprint("Value #", refID(n))
			}
			if lead == "" {
				lead = field
				builder.SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(c.title).Desc(true)})
			}
		}
		if c.expr != "" {
			builder.WithTarget(target(n, c.expr).Instant().Format(prometheus.PromQueryFormatTable))
			n++
		}
		fields, fieldOf[c.title], titleOf[field], order[field] = append(fields, field), field, c.title, position
		builder.OverrideByName(c.title, c.properties())
	}

	transform := func(id string, options object) {
		builder.WithTransformation(dashboard.DataTransformerConfig{Id: id, Options: options})
	}
	transform("filterFieldsByName", object{"include": object{"names": fields}})
	if queries > 1 {
		transform("merge", object{})
		transform("filterByValue", object{"type": "exclude", "match": "any", "filters": []object{{"fieldName": lead, "config": object{"id": "isNull", "options": object{}}}}})
	}
	for _, options := range calculations {
		transform("calculateField", options)
	}
	transform("organize", object{"renameByName": titleOf, "indexByName": order})
	return builder
}
