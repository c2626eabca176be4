// The driver runs the engine on the cases from standard input, and writes each result to standard output.
// With the argument "codes", it lists the engine's reason codes instead.
//
// It is built against both the released tree and this one, so it may use only the released exported API.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/kagenti/kagenti-webhook/ci/compat/internal/driver/protocol"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func main() {
	if slices.Equal(os.Args[1:], []string{"codes"}) {
		for _, code := range inject.Codes() {
			fmt.Println(code)
		}
		return
	}
	if err := run(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(input io.Reader, output io.Writer) error {
	buffered := bufio.NewWriter(output)
	encoder := json.NewEncoder(buffered)
	decoder := json.NewDecoder(input)
	engines := engineCache{}

	for decoder.More() {
		var testCase protocol.Case
		if err := decoder.Decode(&testCase); err != nil {
			return fmt.Errorf("reading a case: %w", err)
		}
		result := engines.evaluate(testCase)
		if err := encoder.Encode(result); err != nil {
			return fmt.Errorf("writing the result of %s: %w", testCase.Name, err)
		}
	}
	return buffered.Flush()
}
