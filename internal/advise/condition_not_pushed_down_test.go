package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestFencedCondition(t *testing.T) {
	given(t, "WITH j AS MATERIALIZED (SELECT * FROM jobs) SELECT id FROM j WHERE status = 'pending'").
		gives(advise.FencedCondition).runs().advises("Move the conditions").triesNothing()

	given(t, "WITH j AS (SELECT * FROM jobs) SELECT id FROM j WHERE status = 'pending'").lacks(advise.FencedCondition)
	given(t, "WITH j AS MATERIALIZED ("+poll+") SELECT FROM j WHERE id > 5").lacks(advise.FencedCondition)
	given(t, "SELECT FROM (SELECT queue, count(*) FROM jobs GROUP BY queue) q WHERE queue = 'mail'").lacks(advise.FencedCondition)
}
