package rowgen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// last is the number of a backlog's last row.
func (p *planner) last() int { return p.Finished + p.Waiting }

// before returns times that rise with the row's number, and end just before a time.
func (p *planner) before(time, step string) string {
	return fmt.Sprintf("%s - (%d - %s) * interval '1 %s'", time, p.last()+1, RowNumber, step)
}

// after is for a backlog's rows. The clock moves while they are measured, so gap keeps them from coming due.
func (p *planner) after(time, gap, step string) string {
	return fmt.Sprintf("%s + interval '%s' + (%s - %d) * interval '1 %s'", time, gap, RowNumber, p.Finished, step)
}

// times has a short range as well as a long one, for a partition that starts today.
func (p *planner) times() []source {
	const now = "pg_catalog.now()"
	return []source{
		{p.before(now, "second"), "in the past"},
		{p.before(now, "millisecond"), "in the past"},
		{p.before(now+" - interval '400 days'", "second"), "in the past"},
		{p.after(now, "1 day", "second"), "in the future"},
		{p.after(now, "20 minutes", "millisecond"), "in the future"},
	}
}

// rangeSources has values on both sides of each bound that the poll compares the column with.
func (p *planner) rangeSources(c *column) (sources []source) {
	const below, above = "before the poll's bound", "after the poll's bound"
	for _, t := range c.predicates() {
		if t.Operator != query.Range {
			continue
		}
		for _, operand := range t.operands {
			number, err := strconv.ParseFloat(operand, 64)
			bound := int64(math.Floor(number))
			switch {
			case c.Category == stats.CategoryTime && t.Column != nil:
				time := sqltext.QuoteLiteral(operand) + "::pg_catalog.timestamptz"
				sources = append(sources, source{p.before(time, "second"), below}, source{p.before(time, "millisecond"), below},
					source{p.after(time, "1 day", "second"), above}, source{p.after(time, "10 minutes", "millisecond"), above})
			case err != nil:
				sources = slices.Concat(sources, constants(pollsValue, operand), constants(above, operand+"x"))
			case t.role() == queue.Cursor && number < queue.LeastEpoch:
				sources = append(sources, source{fmt.Sprintf("%d + %s", bound-int64(p.Finished), RowNumber), "rising, and past the poll's position only if waiting"},
					source{fmt.Sprintf("%d + %s", bound-int64(p.last())-1, RowNumber), below}, source{fmt.Sprintf("%d + %s", bound, RowNumber), above})
			case number >= queue.LeastEpoch || c.distinct:
				sources = append(sources, source{fmt.Sprintf("%d + %s", bound-int64(p.last())-1, RowNumber), below},
					source{fmt.Sprintf("%d + %s", bound+bound/1000, RowNumber), above})
			default:
				sources = slices.Concat(sources, constants("at the poll's bound", operand), constants(below, fmt.Sprint(bound-1)), constants(above, fmt.Sprint(bound+1)))
			}
		}
	}
	return sources
}

// rangeTypeSources has short ranges that follow one another, as bookings do, and then one that holds every value.
func (p *planner) rangeTypeSources(c *column) (sources []source) {
	if !strings.HasSuffix(c.BaseType, "range") {
		return nil
	}
	starts := p.times()
	step := "interval '1 second'"
	if isNumberRange(c.BaseType) {
		starts, step = []source{{RowNumber, "one after another"}}, "1"
	}
	format := "[%s,%s]"
	if strings.HasSuffix(c.BaseType, "multirange") {
		format = "{" + format + "}"
	}
	for _, start := range starts {
		sources = append(sources, source{fmt.Sprintf("pg_catalog.format('%s', %s, %[2]s + %s)", format, start.sql, step), "ranges " + start.says})
	}
	return append(sources, constants("a range without bounds", "(,)", "{(,)}")...)
}
