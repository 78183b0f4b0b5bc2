package report

import (
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/document"
)

// DescribeBlindness adds each condition, and how to fix it, to a report.
func DescribeBlindness(d *document.Document, conditions []detect.BlindCondition) {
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
