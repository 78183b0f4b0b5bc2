package sandbox

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestQuotasCountTOASTAndIndexes(t *testing.T) {
	const pages = 100_000
	large := &stats.Relation{OID: 1, Kind: "r", LiveRows: 1000, Pages: 100, ToastPages: pages, Indexes: []*stats.IndexDefinition{{Pages: pages}}}
	small := &stats.Relation{OID: 2, Kind: "r", LiveRows: 10, Pages: 1}
	got, _ := quotas(&stats.Catalog{Relations: []*stats.Relation{large, small}}, 1e6, pages*pageBytes, false)
	if got[small].share != 1 || got[large].share > 0.25 || got[large].share < 0.24 || got[large].bytes > pages*pageBytes*26/100 {
		t.Errorf("small %+v, large %+v", got[small], got[large])
	}
}

func TestQuotasStayWithinTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits, catalog := Limits{MaxRows: rapid.IntRange(10, 1e6).Draw(t, "rows"), MaxBytes: pageBytes * rapid.Int64Range(10, 1e5).Draw(t, "pages")}, &stats.Catalog{}
		size := rapid.Int64Range(0, 1e7)
		for n := range rapid.IntRange(1, 4).Draw(t, "tables") {
			catalog.Relations = append(catalog.Relations, &stats.Relation{
				OID: stats.OID(n + 1), Kind: "r", LiveRows: size.Draw(t, "live"), Pages: size.Draw(t, "heap"), ToastPages: size.Draw(t, "toast"),
			})
		}
		var rows, pages float64
		shares, peak := quotas(catalog, limits.MaxRows, limits.MaxBytes, rapid.Bool().Draw(t, "pooled"))
		for table, q := range shares {
			rows, pages = rows+q.share*float64(table.LiveRows), pages+q.share*float64(table.Pages+table.ToastPages)
		}
		if rows > float64(limits.MaxRows)+1 || pages*pageBytes > peak+1 || peak > float64(limits.MaxBytes)+4 {
			t.Fatalf("%v rows and %v pages", rows, pages)
		}
	})
}

func TestFillFactor(t *testing.T) {
	for _, c := range []struct {
		compact, real float64
		want          int
	}{{1000, 1100, 0}, {1000, 4000, 25}, {1, 4000, 10}, {1, 20, 0}} {
		if got := fillFactor(c.compact, c.real, 100); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
