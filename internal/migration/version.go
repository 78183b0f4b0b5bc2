package migration

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"time"
)

const timestampLayout = "20060102150405"

// A version is the number that starts a file's name. Its zero value comes before the first.
type version struct {
	number uint64
	digits int
}

func (v version) String() string { return fmt.Sprintf("%0*d", v.digits, v.number) }

func parseVersion(digits string) (version, bool) {
	number, err := strconv.ParseUint(digits, 10, 63)
	return version{number, len(digits)}, err == nil
}

var numbered = regexp.MustCompile(`^(\d+)[_.-]`)

// latest returns the highest version in the directory, and its file.
func (d Directory) latest() (last version, file File) {
	for _, f := range d.Files {
		if match := numbered.FindStringSubmatch(path.Base(f.Name)); match != nil {
			if v, ok := parseVersion(match[1]); ok && v.number >= last.number {
				last, file = v, f
			}
		}
	}
	return last, file
}

// next is a time if v is one or is zero, and otherwise counts on. It is always more than v.
func (v version) next(now time.Time) version {
	if then, err := time.Parse(timestampLayout, v.String()); err == nil || v.digits == 0 {
		if !now.After(then) {
			now = then.Add(time.Second)
		}
		next, _ := parseVersion(now.Format(timestampLayout))
		return next
	}
	const unixDigits = 10
	if len(strconv.FormatUint(v.number, 10)) == unixDigits && now.Unix() > 0 {
		return version{max(v.number+1, uint64(now.Unix())), v.digits}
	}
	return version{v.number + 1, v.digits}
}

func (s script) versionIn(dir Directory) string {
	last, _ := dir.latest()
	return last.next(s.now).String()
}
