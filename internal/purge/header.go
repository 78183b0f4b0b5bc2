package purge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// header is the comment at the top of the script.
func (p *Plan) header() string {
	action := "Deletes from " + p.table.SQLName()
	if p.archive != nil {
		action = fmt.Sprintf("Moves from %s to %s", p.table.Name, p.archive.Name)
	}
	paragraphs := []string{
		p.retention(),
		fmt.Sprintf("%s, in the database %s, the rows where %s, once they are more than %s old by %s. A row without that time stays.",
			action, sqltext.QuoteName(p.database), p.finished.SQL(), model.Duration(p.options.OlderThan), quoteNames(columnNames(p.ageColumns))),
		p.count + " VACUUM then frees the space for new rows.",
	}
	if margin := margins[p.ageColumns[0].BaseType]; margin > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("That time has no zone, so a row stays for a further %s, reckoned in UTC: it is then old in every zone.", hours(margin)))
	}
	if len(p.heirs) > 0 {
		paragraphs = append(paragraphs, "The tables that inherit from it are left alone: "+human.SomeOf(p.heirs)+". Purge each by its own name.")
	}
	var past []string
	for _, t := range p.parts {
		if t.detach {
			past = append(past, t.table.SQLName())
		}
	}
	if len(past) > 0 {
		paragraphs = append(paragraphs, "Each of these partitions is detached, and not dropped, if all its rows are old and finished: "+human.SomeOf(past)+
			". Its range then takes no new row. That needs the table's owner, and locks the whole table for a moment.")
	}
	for _, e := range p.effects {
		if sentence := describe(e); !slices.Contains(paragraphs, sentence) {
			paragraphs = append(paragraphs, sentence)
		}
	}
	if len(p.effects) == 0 {
		paragraphs = append(paragraphs, "A delete sets off no foreign key, trigger or publication.")
	} else if p.archive != nil && p.options.AllowCascade {
		paragraphs = append(paragraphs, "Rows that a cascade deletes are not archived.")
	}
	paragraphs = append(paragraphs, fmt.Sprintf("Run it with psql -X -f FILE, not through a pooler or in a transaction. It commits after each %s. "+
		"It can be stopped at any time, and run again.", human.Count(batchRows, "row")))
	if slices.ContainsFunc(p.parts, func(t *part) bool { return t.detach }) {
		paragraphs = append(paragraphs, "If it stops while it detaches a partition, run it again: until then a CHECK constraint keeps that partition's rows finished.")
	}
	var comments []string
	for _, text := range paragraphs {
		if text != "" {
			comments = append(comments, human.Wrap(sqltext.Printable(text), "-- ", 120))
		}
	}
	return strings.Join(comments, "\n--\n")
}

func describe(e postgres.DeleteEffect) string {
	format := map[string]string{
		postgres.Cascades:         "The foreign key %s cascades: rows of %s are deleted too.",
		postgres.SetsColumns:      "The foreign key %s sets NULL or a default: rows of %s are changed.",
		postgres.Restricts:        "The foreign key %s stops the script at a row to which %s still refers.",
		postgres.RowTrigger:       "The trigger %s on %s fires for each deleted row.",
		postgres.StatementTrigger: "The trigger %s on %s fires for each DELETE.",
		postgres.Published:        "The publication %s sends each delete from %s to its subscribers.",
		postgres.NotPublished:     "The publication %s has %s, but sends no deletes: its subscribers keep the rows.",
	}[e.Kind]
	if !e.Indexed && slices.Contains([]string{postgres.Cascades, postgres.SetsColumns, postgres.Restricts}, e.Kind) {
		format += " It has no index, so each deleted row reads the whole of that table: create one first."
	}
	return fmt.Sprintf(format, sqltext.QuoteName(e.Name), e.Table)
}
