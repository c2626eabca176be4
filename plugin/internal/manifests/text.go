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
)

// The limits lie far above real repositories, and keep a bad file from taking minutes.
const (
	maxFileSize = 128 << 20
	maxDepth    = 200
	// maxAliasGrowth is how many bytes aliases may add to one file.
	maxAliasGrowth = 16 << 20
)

// Stdin is the path that means standard input.
const Stdin = "-"

// DisplayName is how a path appears in findings.
func DisplayName(path string) string {
	if path == Stdin {
		return "stdin"
	}
	return path
}

// ReadText returns a file's text as UTF-8 with Unix line ends.
func ReadText(path string, stdin io.Reader) ([]byte, error) {
	tooLarge := fmt.Errorf("it is over the limit of %d MiB; split it", maxFileSize>>20)
	source := stdin
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, withoutPath(err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > maxFileSize {
			return nil, tooLarge
		}
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	switch {
	case err != nil:
		return nil, withoutPath(err)
	case len(data) > maxFileSize:
		return nil, tooLarge
	}
	return normalize(data)
}

// withoutPath drops the file's name, which the finding already carries.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func normalize(data []byte) ([]byte, error) {
	// YAML starts with an ASCII character, so a zero byte gives away UTF-16 that has no BOM.
	fallback := transform.Transformer(transform.Nop)
	switch {
	case len(data) < 2:
	case data[0] == 0:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case data[1] == 0:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback), data)
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	// Joining files with cat leaves their BOMs in the middle.
	return bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n")), nil
}
