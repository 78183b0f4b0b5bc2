package otlp

import (
	"regexp"
	"strconv"
	"strings"
)

const (
	// maxNumberBytes bounds what is copied to read one number.
	maxNumberBytes = 1000
	// maxDigits is how many digits 64 bits have.
	maxDigits = 20
)

var decimal = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$`)

// parseInteger reads 64 bits, signed or not, in any notation whose value is whole, as protobuf's JSON mapping allows.
// It moves the decimal point, since a float64 would round a time in nanoseconds.
func parseInteger(number string) (int64, bool) {
	if len(number) > maxNumberBytes {
		return 0, false
	}
	if n, ok := parseDigits(number); ok {
		return n, true
	}
	parts := decimal.FindStringSubmatch(number)
	if parts == nil {
		return 0, false
	}
	sign, digits, fraction := parts[1], strings.TrimLeft(parts[2]+parts[3], "0"), parts[3]
	if digits == "" {
		return 0, true
	}
	exponent, _ := strconv.ParseInt(parts[4], 10, 16) // 0 if there is none, and the nearest limit if it is too large
	significant := strings.TrimRight(digits, "0")
	zeros := int(exponent) - len(fraction) + len(digits) - len(significant)
	if zeros < 0 || zeros > maxDigits {
		return 0, false
	}
	return parseDigits(sign + significant + strings.Repeat("0", zeros))
}

func parseDigits(digits string) (int64, bool) {
	if unsigned, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return int64(unsigned), true
	}
	signed, err := strconv.ParseInt(digits, 10, 64)
	return signed, err == nil
}
