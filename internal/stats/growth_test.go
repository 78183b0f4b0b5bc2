package stats

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestACostInProportionCrossesTheLimitWhereItsLineDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rowsPerPage, limit := float64(rapid.IntRange(1, 5000).Draw(t, "rows per page")), float64(rapid.IntRange(1, 100_000).Draw(t, "limit"))
		var sizes []Size
		for _, rows := range []int{10_000, 100_000, 1_000_000} {
			sizes = append(sizes, Size{rows, float64(rows) / rowsPerPage})
		}
		if got, want := RowsAt(sizes, limit), limit*rowsPerPage; !Grows(sizes) || math.Abs(got-want) > want*1e-9 {
			t.Fatalf("%v: grows %t, over the limit at %g rows, want %g", sizes, Grows(sizes), got, want)
		}
	})
}

func TestAnExtraLevelOfABTreeIsNotGrowth(t *testing.T) {
	for _, pages := range [][3]float64{{1, 1, 2}, {2, 3, 4}, {24, 48, 72}, {500, 3, 3}} {
		if Grows([]Size{{100, pages[0]}, {1000, pages[1]}, {10_000, pages[2]}}) {
			t.Errorf("%v grows", pages)
		}
	}
}
