package blind

import "github.com/pgflatline/pgflatline/internal/document"

// Describe adds each condition, and how to mend it, to a report.
func Describe(d *document.Document, conditions []Condition) {
	for _, c := range conditions {
		d.Status(document.Bad, "FAIL", "%s (%s)", c.Problem, c.Reason)
		d.SQL(c.SQL...)
		if c.Advice != "" {
			d.Paragraph("%s", c.Advice)
		}
		if c.Managed != "" {
			d.Paragraph("On a managed service: %s", c.Managed)
		}
	}
}
