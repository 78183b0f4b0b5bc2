package migration

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
)

func goose(s script, dir Directory) ([]File, error) {
	const statement = "-- +goose StatementBegin\n%s\n-- +goose StatementEnd\n"
	text := s.header("--") + "\n-- +goose NO TRANSACTION\n-- +goose Up\n" + each(s.up, statement, asItIs) +
		"\n-- +goose Down\n" + each(s.down, statement, asItIs)
	return []File{{s.versionIn(dir) + "_" + s.slug + ".sql", text}}, nil
}

// golangMigrate gives each statement a version, since a file is sent as one string, which is one transaction.
func golangMigrate(s script, dir Directory) (files []File, err error) {
	v, _ := dir.latest()
	force := "force -- -1"
	if v.digits > 0 {
		force = "force " + strconv.FormatUint(v.number, 10)
	}
	again := "run migrate " + force + ", and then migrate up."
	// To force only the failed version would skip the drop, and IF NOT EXISTS would take the invalid index for done.
	var up []string
	for _, step := range s.steps {
		if up = append(up, statements(step)...); step.Kind == fix.CreateIndex || step.Kind == fix.CreateChunkIndexes {
			up = append(up, step.FailIfInvalid("A failed build left the index invalid. To replace it, "+again))
		}
	}
	// The first versions undo, so that no down takes back more than the next up does again.
	down := slices.Clone(s.down)
	slices.Reverse(down)
	line := func(sql []string, n int) string {
		if n < len(sql) {
			return sql[n] + "\n"
		}
		return "-- Nothing to do in this version.\n"
	}
	for n := range max(len(up), len(down)) {
		header := "-- If this fails, " + again + "\n"
		if n == 0 {
			header = s.header("--") + header
		}
		v = v.next(s.now)
		name := v.String() + "_" + s.slug + "_" + strconv.Itoa(n+1)
		files = append(files, File{name + ".up.sql", header + line(up, n)}, File{name + ".down.sql", line(down, n)})
	}
	return files, nil
}

var flywayName = regexp.MustCompile(`^V(\d+(?:[._]\d+)*)(?:__|\.[a-z]+$)`)

func flyway(s script, dir Directory) (files []File, err error) {
	name := flywayVersion(s, dir) + "__" + s.slug + ".sql"
	add := func(name, text string) {
		config := "executeInTransaction=false\n"
		if strings.Contains(text, "${") {
			config += "placeholderReplacement=false\n"
		}
		files = append(files, File{name + ".conf", config}, File{name, text})
	}
	add("V"+name, s.header("--", "Flyway needs postgresql.transactional.lock=false for it, and flyway repair after a failure.")+each(s.up, "%s\n", asItIs))
	add("U"+name, "-- For flyway undo. In an edition without that command, run it with psql.\n"+each(s.down, "%s\n", asItIs))
	return files, nil
}

// flywayVersion counts on in the last part of the highest version.
func flywayVersion(s script, dir Directory) string {
	highest, text := []version{{0, 1}}, "0"
	for _, f := range dir.Files {
		match := flywayName.FindStringSubmatch(path.Base(f.Name))
		if match == nil {
			continue
		}
		var parts []version
		for digits := range strings.SplitSeq(strings.ReplaceAll(match[1], "_", "."), ".") {
			part, _ := parseVersion(digits)
			parts = append(parts, part)
		}
		if slices.CompareFunc(parts, highest, func(a, b version) int { return cmp.Compare(a.number, b.number) }) > 0 {
			highest, text = parts, match[1]
		}
	}
	last := highest[len(highest)-1]
	return text[:len(text)-last.digits] + last.next(s.now).String()
}
