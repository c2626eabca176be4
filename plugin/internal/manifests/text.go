package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Stdin is the path that means standard input.
const Stdin = "-"

// DisplayName returns a path as it appears in findings.
func DisplayName(path string) string {
	if path == Stdin {
		return finding.StdinFile
	}
	return path
}

// ReadText returns the text of a file, or of standard input, as UTF-8 with Unix line ends.
// As in kubectl, a file is UTF-8 unless its byte order mark says that it is UTF-16.
func ReadText(path string, stdin io.Reader) ([]byte, error) {
	data, err := ReadBytes(path, stdin)
	if err != nil {
		return nil, err
	}

	// Invalid UTF-8 is passed through, not replaced, so that the parser can report its line.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}

	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Joining files with cat leaves their byte order marks in the middle.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	return text, nil
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB; split it", maxFileSize>>20)

// ReadBytes returns a file, or standard input, as it is.
func ReadBytes(path string, stdin io.Reader) ([]byte, error) {
	data, err := readBytes(path, stdin)
	return data, withoutPath(err)
}

func readBytes(path string, stdin io.Reader) ([]byte, error) {
	if path == Stdin {
		return readLimited(stdin)
	}

	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	// A regular file can be rejected without reading it. A pipe has no size.
	info, err := file.Stat()
	if err == nil && info.Size() > maxFileSize {
		return nil, errTooLarge
	}
	return readLimited(file)
}

// readLimited reads to the end, or returns errTooLarge once it has read more than maxFileSize.
func readLimited(source io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > maxFileSize {
		return nil, errTooLarge
	}
	return data, nil
}

// withoutPath removes the file's name from an error, because the finding already carries it.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
