package manifests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	first  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  labels:\n    é: b\n"
	second = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\n  labels:\n    é: b\n"
	clean  = first + "---\n" + second

	firstJSON  = `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"é":"b"},"name":"a"}}`
	secondJSON = `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"é":"b"},"name":"b"}}`
)

func utf16(order unicode.Endianness, bom unicode.BOMPolicy) string {
	text, _ := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	return text
}

var forms = map[string]string{
	"clean":               clean,
	"helm template":       "Pulled: registry/chart:1\n---\n# Source: a.yaml\n---\n\n--- # Source: b.yaml\n" + first + "---\nnull\n---\n" + second + "---\n",
	"markers":             "%YAML 1.2\n---\n" + first + "...\n" + second + "...\n",
	"flow":                "--- " + strings.ReplaceAll(firstJSON, `":`, `": `) + "\n--- {apiVersion: v1, kind: Pod, metadata: {name: b, labels: {é: b,},},}",
	"JSON stream":         firstJSON + "\n" + strings.ReplaceAll(secondJSON, ",", ",\n\t"),
	"JSON array":          "[" + firstJSON + "," + strings.Replace(secondJSON, "é", `\u00e9`, 1) + "]",
	"a List by its items": `{"apiVersion":"v1","kind":"list","items":[` + firstJSON + "," + secondJSON + `]}`,
	"nested Lists":        `{"apiVersion":"v1","kind":"List","items":[` + firstJSON + `,{"apiVersion":"v1","kind":"List","items":[` + secondJSON + `]}]}`,
	"PodList, anchors":    "apiVersion: v1\nkind: PodList\nitems:\n- metadata: &m {name: a, labels: {é: b}}\n- metadata: {<<: *m, name: b}\n",
	"BOMs, joined":        "\uFEFF" + first + "\uFEFF---\n" + second,
	"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
	"UTF-16":              utf16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16 big-endian":   utf16(unicode.BigEndian, unicode.UseBOM),
	"UTF-16 with no BOM":  utf16(unicode.LittleEndian, unicode.IgnoreBOM),
}

func read(text string) Input { return Read([]string{Stdin}, strings.NewReader(text)) }

func encode(t *testing.T, in Input) (objects []string) {
	for _, o := range in.Objects {
		encoded, err := json.Marshal(o.Object)
		require.NoError(t, err)
		objects = append(objects, string(encoded))
	}
	return objects
}

func TestEachFormReadsAsTheCleanOne(t *testing.T) {
	for name, text := range forms {
		in := read(text)
		assert.Empty(t, in.Problems, name)
		assert.Equal(t, []string{firstJSON, secondJSON}, encode(t, in), name)
	}
}

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	return bomb
}

var broken = map[string]string{
	"a: b\nc: d\n\te: f\n":             `^stdin:(9|10) .*not valid YAML.* spaces`,
	"a: b\nc: {{ .Values.c }}: d\n":    `^stdin:(8|9) .*helm template`,
	"a: b\nc: \xe9\n":                  `^stdin:9 .*UTF-8`,
	"a: b\nc:\u00a0d\ne: f\n":          `^stdin:9 .*non-breaking`,
	"```yaml\na: b\n":                  "remove the ```",
	"{a: b}\n{c: d}\n":                 `not valid YAML`,
	"kind: Pod\nmetadata: {name: a}\n": `^stdin:8 .*both apiVersion and kind`,
	"apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    enabled: yes\n":  `^stdin:12 metadata.labels.enabled: YAML reads this as a boolean.* quote it`,
	"apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    version: 1.10\n": `^stdin:12 .* a number.* quote it`,
	aliasBomb(): `aliases expand`,
	strings.Repeat("[", 300) + strings.Repeat("]", 300) + "\n": `nested more than 200`,
}

func TestABrokenDocumentIsNamedAndTheRestIsRead(t *testing.T) {
	for text, want := range broken {
		in := read(first + "---\n" + text + "---\n" + second)
		require.Len(t, in.Problems, 1, text)
		problem := in.Problems[0]
		assert.Regexp(t, want, problem.Place()+" "+problem.Message+" "+problem.Fix)
		assert.Equal(t, []string{firstJSON, secondJSON}, encode(t, in))
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEmptyAndEndlessInputAreErrors(t *testing.T) {
	for _, stdin := range []io.Reader{strings.NewReader(""), strings.NewReader("# nothing\n---\n"), strings.NewReader("Error: no chart\n"), endless{}} {
		assert.Len(t, Read([]string{Stdin}, stdin).Problems, 1)
	}
}

func TestAFolderMayHoldOtherThings(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string]string{
		"a.YML": first, "sub/b.json": secondJSON, "README.md": first, "tsconfig.json": "{ // comment\n", "values.yaml": "a: [",
		".git/c.yaml": first, "chart/Chart.yaml": "apiVersion: v2\nname: chart", "chart/templates/d.yaml": "apiVersion: {{ x }}: y",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	in := Read([]string{folder, filepath.Join(folder, "a.YML")}, nil)
	assert.Empty(t, in.Problems)
	assert.Equal(t, []string{firstJSON, secondJSON}, encode(t, in))
}

func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add([]byte(text))
	}
	for text := range broken {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in := Read([]string{Stdin}, bytes.NewReader(data))
		require.Positive(t, len(in.Objects)+len(in.Problems), "no input passes in silence")
		for _, o := range in.Objects {
			assert.Positive(t, o.Subject("metadata", "name").Line)
		}
		if objects := encode(t, in); len(objects) > 0 {
			assert.Equal(t, objects, encode(t, read(strings.Join(objects, "\n"))), "what was read reads the same as JSON")
		}
	})
}
