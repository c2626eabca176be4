// Command helm-kagenti is the Helm plugin behind `helm kagenti`.
package main

import (
	"os"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cmd"
)

func main() {
	exitCode := cmd.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	os.Exit(exitCode)
}
