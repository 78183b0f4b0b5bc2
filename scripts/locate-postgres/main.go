// Command locate-postgres prints the bin directory that the demo and the tests will use,
// installing PostgreSQL if there is none. It spares tools.sh a second copy of that search.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pgflatline/pgflatline/internal/pgserver"
)

func main() {
	binDir, err := pgserver.Locate(context.Background(), os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(binDir)
}
