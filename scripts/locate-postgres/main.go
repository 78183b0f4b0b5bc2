// Command locate-postgres prints the bin directory that the demo and the tests will use.
// It spares tools.sh a second copy of that search.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/pgflatline/pgflatline/internal/pgserver"
)

func main() {
	optional := flag.Bool("optional", false, "print nothing, and succeed, if none is installed")
	flag.Parse()
	switch binDir, err := pgserver.Find(); {
	case err == nil:
		fmt.Println(binDir)
	case !*optional || !errors.Is(err, pgserver.ErrNotFound):
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
