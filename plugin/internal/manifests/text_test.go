package manifests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestUTF16WithoutBOMIsRejected(t *testing.T) {
	tests := []struct {
		name  string
		order unicode.Endianness
	}{
		{name: "little-endian", order: unicode.LittleEndian},
		{name: "big-endian", order: unicode.BigEndian},
	}
	for _, test := range tests {
		folder := writeFiles(t, map[string]string{
			"a.yaml": podA,
			"b.yaml": asUTF16(podB, test.order, unicode.IgnoreBOM),
		})
		file := filepath.Join(folder, "b.yaml")

		for name, path := range map[string]string{"named": file, "in a folder": folder} {
			t.Run(test.name+", "+name, func(t *testing.T) {
				problems := readAll([]string{path}, nil).Problems

				require.Len(t, problems, 1)
				assert.Equal(t, file+":1", problems[0].Place())
				assert.Contains(t, problems[0].Message, "control characters are not allowed")
				assert.Contains(t, problems[0].Fix, "save it as UTF-8")
			})
		}
	}
}

func TestAnUnreadableFileIsReported(t *testing.T) {
	folder := writeFiles(t, map[string]string{"large.yaml": ""})
	// The file is sparse, so it takes no space.
	require.NoError(t, os.Truncate(filepath.Join(folder, "large.yaml"), maxFileSize+1))

	tests := []struct {
		file string
		want string
	}{
		{file: "absent.yaml", want: "cannot read it: no such file or directory"},
		{file: "large.yaml", want: "cannot read it: it is over the limit of 128 MiB; split it"},
	}
	for _, test := range tests {
		t.Run(test.file, func(t *testing.T) {
			path := filepath.Join(folder, test.file)
			problems := readAll([]string{path}, nil).Problems

			require.Len(t, problems, 1)
			assert.Equal(t, path, problems[0].File)
			assert.Equal(t, test.want, problems[0].Message)
		})
	}
}

type endlessReader struct{}

func (endlessReader) Read(buffer []byte) (int, error) {
	return len(buffer), nil
}

func TestEndlessInputIsAnError(t *testing.T) {
	realLimit := maxFileSize
	t.Cleanup(func() { maxFileSize = realLimit })
	maxFileSize = 1 << 10

	problems := readAll([]string{Stdin}, endlessReader{}).Problems
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].Message, "over the limit")
}
