package stats

// A Size is what a call costs when its table has so many rows.
type Size struct {
	Rows  int     `json:"rows"`
	Pages float64 `json:"pages"`
}

// Grows reports whether the cost follows the rows, from the last size but one to the last. A B-tree's extra level does not count.
func Grows(sizes []Size) bool {
	const leastFactor, leastPages = 2, 5
	n := len(sizes)
	return n > 1 && sizes[n-1].Pages >= leastFactor*sizes[n-2].Pages && sizes[n-1].Pages-sizes[n-2].Pages > leastPages
}

// RowsAt returns the rows from which on a growing cost is over a limit, on straight lines through the sizes and from none.
func RowsAt(sizes []Size, limit float64) float64 {
	to := len(sizes) - 1
	for to > 0 && sizes[to-1].Pages > limit {
		to--
	}
	var from Size
	if to > 0 {
		from = sizes[to-1]
	}
	return max(float64(from.Rows)+(limit-from.Pages)*float64(sizes[to].Rows-from.Rows)/(sizes[to].Pages-from.Pages), 1)
}
