package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestDiagnoseAdvisesOnAPollInAnyKindOfStatement(t *testing.T) {
	t.Parallel()
	const pending = "SELECT id FROM outbox WHERE status = 'pending'"
	setup := []string{
		"CREATE TABLE orders (n int)", "CREATE TABLE log (n bigint)", "CREATE MATERIALIZED VIEW waiting AS " + pending,
		"CREATE FUNCTION backlog() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN (SELECT count(*) FROM outbox WHERE status = 'pending'); END$$",
		"CREATE FUNCTION throttle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM backlog(); RETURN NEW; END'",
		"CREATE TRIGGER throttle BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION throttle()",
	}
	for name, c := range map[string]struct {
		poll string
		// unknown is a part of the evidence, if no fix can be given.
		unknown string
	}{
		"CREATE TABLE AS": {"CREATE TEMP TABLE batch ON COMMIT DROP AS " + pending, ""},
		"COPY":            {"COPY (" + pending + ") TO STDOUT", ""},
		"a function":      {"INSERT INTO log VALUES (backlog())", ""},
		"a trigger":       {"INSERT INTO orders VALUES (1)", "through a trigger"},
		"a refresh":       {"REFRESH MATERIALIZED VIEW waiting", "refresh it less often"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pg := startWithCountedOutbox(t, setup...)
			keepCycling(t, pg.Connect(t, "postgres"), []string{c.poll}, 100*time.Millisecond)
			d, _ := diagnoseJSON(t, pg.MonitorDSN(t), "--window=4s")
			if len(d.Findings) != 1 || len(d.Unexplained) > 0 {
				t.Fatalf("%+v", d)
			}
			f := d.Findings[0]
			if fixed := f.Fix != nil && strings.Contains(strings.Join(f.Fix.SQL, ""), "ON public.outbox"); fixed != (c.unknown == "") ||
				len(f.Causes) == 0 || !strings.Contains(f.Causes[0].Evidence, c.unknown) {
				t.Errorf("%+v", f)
			}
		})
	}
}
