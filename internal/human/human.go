// Package human writes figures the way people read them.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Number has thousands separators, and three significant digits below 100.
func Number(n float64) string {
	if n < 0 {
		return "-" + Number(-n)
	}
	if n > 0 && n < 99.95 {
		decimals := min(2-int(math.Floor(math.Log10(n))), 4)
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(n, 'f', decimals, 64), "0"), ".")
	}
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count is a number with its noun, which takes an s unless the number reads 1.
func Count(n float64, noun string) string {
	number := Number(n)
	if number == "1" {
		return "1 " + noun
	}
	return number + " " + noun + "s"
}

// Percent writes a share of 1.
func Percent(share float64) string { return Number(math.Round(share*1000)/10) + "%" }

// Seconds picks the unit that suits the length of time.
func Seconds(seconds float64) string {
	switch size := math.Abs(seconds); {
	case size == 0:
		return "0 s"
	case size < 0.001:
		return Number(seconds*1e6) + " µs"
	case size < 1:
		return Number(seconds*1e3) + " ms"
	case size < 2*time.Minute.Seconds():
		return Number(seconds) + " s"
	case size < 2*time.Hour.Seconds():
		return Number(math.Round(seconds/60)) + " min"
	}
	return Number(math.Round(seconds/3600)) + " h"
}

// Bytes uses powers of 1024, as PostgreSQL does.
func Bytes(n float64) string {
	units := []string{"bytes", "kB", "MB", "GB", "TB"}
	for n >= 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return Number(n) + " " + units[0]
}

// Wrap breaks text at spaces into lines of at most width characters, each after indent.
// A word that is longer gets a line to itself.
func Wrap(text, indent string, width int) string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len([]rune(indent+line+" "+word)) > width {
			lines, line = append(lines, indent+line), ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return strings.Join(append(lines, indent+line), "\n")
}

// SomeOf lists the first few names, and counts the rest.
func SomeOf(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
