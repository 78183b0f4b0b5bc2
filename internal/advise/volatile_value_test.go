package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestVolatileValue(t *testing.T) {
	indexed := func(condition string) *fixture {
		return given(t, "SELECT id FROM jobs WHERE "+condition).index("by_due", "(due)")
	}
	indexed("due <= clock_timestamp()").gives(advise.VolatileValue, "due is compared").runs().advises("now()")

	indexed("due <= now()").lacks(advise.VolatileValue)
	indexed("due <= (SELECT clock_timestamp())").lacks(advise.VolatileValue)
	indexed("due <= clock_timestamp() AND status = 'pending'").lacks(advise.VolatileValue)
}
