package human

import "testing"

func TestFiguresReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Number(0), "0"}, {Number(0.01234), "0.0123"}, {Number(0.00001), "0"}, {Number(5), "5"}, {Number(10), "10"},
		{Number(4.996), "5"}, {Number(99.96), "100"}, {Number(1142.4), "1,142"}, {Number(-1234567), "-1,234,567"},
		{Count(1.001, "page"), "1 page"}, {Count(0, "row"), "0 rows"}, {Percent(0.9996), "100%"}, {Percent(0.123), "12.3%"},
		{Seconds(0.000021), "21 µs"}, {Seconds(0.0025), "2.5 ms"}, {Seconds(90), "90 s"}, {Seconds(600), "10 min"}, {Seconds(36000), "10 h"},
		{Bytes(8192), "8 kB"}, {Bytes(100), "100 bytes"}, {Bytes(4.5 * 1024 * 1024), "4.5 MB"},
		{Wrap("größe two three unbreakable", "  ", 11), "  größe two\n  three\n  unbreakable"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
