package input

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
)

func TestParamsGoByNameByNumberOrInOrder(t *testing.T) {
	const named, numbered = "SELECT FROM t WHERE q = :queue LIMIT :n", "SELECT FROM t WHERE q = $1 LIMIT $2"
	for _, c := range []struct {
		sql     string
		params  []string
		want    []query.Value
		problem string
	}{
		{named, []string{"5", "queue=mail"}, values("mail", "5"), ""},
		{named, []string{"n = 5", ":queue= 'mail'"}, values("mail", "5"), ""},
		{named, []string{"'a=b'", "5"}, values("a=b", "5"), ""},
		{numbered, []string{"a=b", "5"}, values("a=b", "5"), ""},
		{numbered, []string{"$2=5", "$1 = 'mail'"}, values("mail", "5"), ""},
		{named, []string{"qeue=mail", "5"}, nil, "the names are n, queue"},
		{named, []string{"n=1", "$2=5"}, nil, "without a value"},
		{numbered, []string{"mail", "$3=5"}, nil, "without a value"},
	} {
		file, _ := ReadSQLFile(strings.NewReader(c.sql))
		got, err := file.Values(c.params)
		if !slices.Equal(got, c.want) || (err != nil) != (c.problem != "") || (err != nil && !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%q: %v, %v", c.params, got, err)
		}
	}
	if got, err := ValuesOf([]string{"$2 = '5'", "NULL"}); err != nil || !got[0].Null || got[1].Text != "5" {
		t.Errorf("%v, %v", got, err)
	}
	if _, err := ValuesOf([]string{"$2=5"}); err == nil {
		t.Error("$1 was skipped without an error")
	}
}

func TestARehearsalsParamsMustFitOneOfItsFiles(t *testing.T) {
	files := []PollFile{
		ReadQueryFile("a", strings.NewReader("-- rehearse: :n = 5\nSELECT FROM t WHERE s = :state AND k = :k LIMIT :n"))[0],
		ReadQueryFile("b", strings.NewReader("SELECT FROM t WHERE s = :other"))[0],
	}
	err := SetParams(files, []string{"x", "other=1", ":state='new'"})
	if err != nil || !slices.Equal(files[0].Params, values("new", "x", "5")) {
		t.Errorf("%v, %v", files[0].Params, err)
	}
	for _, misfit := range []string{"stat=new", "$4=1"} {
		if err := SetParams(files, []string{misfit}); err == nil {
			t.Errorf("%s was taken", misfit)
		}
	}
	broken := ReadQueryFile("c", strings.NewReader("SELECT FROM t WHERE q = :queue\n\\c shop"))[0]
	if err := SetParams(append(files, broken), []string{"queue=mail"}); broken.Err == nil || !errors.Is(err, broken.Err) {
		t.Errorf("the param of an unreadable file: %v", err)
	}
}

func values(texts ...string) (all []query.Value) {
	for _, text := range texts {
		all = append(all, query.Value{Text: text})
	}
	return all
}
