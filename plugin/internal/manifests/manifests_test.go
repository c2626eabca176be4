package manifests

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	podA     = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  labels:\n    é: b\n"
	podB     = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\n  labels:\n    é: b\n"
	bothPods = podA + "---\n" + podB

	podAJSON = `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"é":"b"},"name":"a"}}`
	podBJSON = `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"é":"b"},"name":"b"}}`
)

func readString(text string) Input {
	return readAll([]string{Stdin}, strings.NewReader(text))
}

func objectsAsJSON(t *testing.T, input Input) []string {
	t.Helper()
	var objects []string
	for _, object := range input.Objects {
		encoded, err := json.Marshal(object.Object)
		require.NoError(t, err)
		objects = append(objects, string(encoded))
	}
	return objects
}

// asUTF16 encodes text as Windows tools save it, with CRLF.
func asUTF16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	text = strings.ReplaceAll(text, "\n", "\r\n")
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text) // Valid UTF-8 always encodes.
	return encoded
}

func jsonList(kind string, items ...string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"items":[%s]}`, kind, strings.Join(items, ","))
}

// validForms all hold podA and podB.
var validForms = []struct {
	name string
	text string
}{
	{name: "plain YAML", text: bothPods},
	{
		name: "output of helm template",
		text: "Pulled: registry/chart:1\n---\n# Source: a.yaml\n---\n\n--- # Source: b.yaml\n" +
			podA + "---\nnull\n---\n" + podB + "---\n",
	},
	{name: "directive and end markers", text: "%YAML 1.2\n---\n" + podA + "...\n" + podB + "...\n"},
	{
		name: "flow style",
		text: "--- " + strings.ReplaceAll(podAJSON, `":`, `": `) +
			"\n--- {apiVersion: v1, kind: Pod, metadata: {name: b, labels: {é: b,},},}",
	},
	{name: "JSON stream", text: podAJSON + "\n" + strings.ReplaceAll(podBJSON, ",", ",\n\t")},
	{name: "JSON array", text: "[" + podAJSON + "," + strings.Replace(podBJSON, "é", `\u00e9`, 1) + "]"},
	{name: "List that is known only by its items", text: jsonList("list", podAJSON, podBJSON)},
	{name: "nested Lists", text: jsonList("List", podAJSON, jsonList("List", podBJSON))},
	{name: "List with null items", text: bothPods + "---\napiVersion: v1\nkind: List\nitems:\n"},
	{
		name: "PodList with anchors",
		text: "apiVersion: v1\nkind: PodList\nitems:\n" +
			"- metadata: &m {name: a, labels: {é: b}}\n- metadata: {<<: *m, name: b}\n",
	},
	{name: "CRLF", text: strings.ReplaceAll(bothPods, "\n", "\r\n")},
	{name: "CR", text: strings.ReplaceAll(bothPods, "\n", "\r")},
	{name: "UTF-8 files with BOMs, joined", text: "\uFEFF" + podA + "\uFEFF---\n" + podB},
	{name: "UTF-16 little-endian", text: asUTF16(bothPods, unicode.LittleEndian, unicode.UseBOM)},
	{name: "UTF-16 big-endian", text: asUTF16(bothPods, unicode.BigEndian, unicode.UseBOM)},
	{
		name: "UTF-16 files, joined",
		text: asUTF16(podA, unicode.LittleEndian, unicode.UseBOM) +
			asUTF16("---\n"+podB, unicode.LittleEndian, unicode.UseBOM),
	},
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	for _, form := range validForms {
		t.Run(form.name, func(t *testing.T) {
			input := readString(form.text)
			assert.Empty(t, input.Problems)
			assert.Equal(t, []string{podAJSON, podBJSON}, objectsAsJSON(t, input))
		})
	}
}

// nestedAliases returns a short document that would expand to 10^31 items.
func nestedAliases() string {
	lines := []string{"a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"}
	for level := 1; level <= 30; level++ {
		aliases := strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 10)
		lines = append(lines, fmt.Sprintf("a%d: &a%d [%s]\n", level, level, aliases))
	}
	return strings.Join(lines, "")
}

// brokenDocuments are read after podA, so they start on line 8.
var brokenDocuments = []struct {
	name string
	text string
	// want matches "FILE:LINE MESSAGE FIX".
	want string
}{
	{name: "tab", text: "a: b\nc: d\n\te: f\n", want: `^stdin:(9|10) .*not valid YAML.* spaces`},
	{name: "template", text: "a: b\nc: {{ .Values.c }}: d\n", want: `^stdin:(8|9) .*helm template`},
	{name: "Latin-1", text: "a: b\nc: \xe9\n", want: `^stdin:9 .*UTF-8`},
	{name: "non-breaking space", text: "a: b\nc:\u00a0d\ne: f\n", want: `^stdin:9 .*non-breaking`},
	{name: "Markdown fence", text: "```yaml\na: b\n", want: "remove the ```"},
	{name: "missing separator", text: "{a: b}\n{c: d}\n", want: `not valid YAML`},
	{name: "no apiVersion", text: "kind: Pod\nmetadata: {name: a}\n", want: `^stdin:8 .*both apiVersion and kind`},
	{
		name: "boolean label",
		text: "apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    enabled: yes\n",
		want: `^stdin:12 metadata.labels.enabled: YAML reads this as a boolean.* quote it`,
	},
	{
		name: "numeric label",
		text: "apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    version: 1.10\n",
		want: `^stdin:12 .* a number.* quote it`,
	},
	{
		name: "labels as a list",
		text: "apiVersion: v1\nkind: Pod\nmetadata:\n  labels: [a]\n",
		want: `^stdin:11 metadata.labels: a list is the wrong type for this field correct that value$`,
	},
	{name: "nested aliases", text: nestedAliases(), want: `aliases expand`},
	{
		name: "deep nesting",
		text: strings.Repeat("[", 300) + strings.Repeat("]", 300) + "\n",
		want: `nested more than 200`,
	},
}

func TestABrokenDocumentIsReportedAndTheRestIsRead(t *testing.T) {
	for _, broken := range brokenDocuments {
		t.Run(broken.name, func(t *testing.T) {
			input := readString(podA + "---\n" + broken.text + "---\n" + podB)

			require.Len(t, input.Problems, 1)
			problem := input.Problems[0]
			assert.Regexp(t, broken.want, problem.Place()+" "+problem.Message+" "+problem.Fix)
			assert.Equal(t, []string{podAJSON, podBJSON}, objectsAsJSON(t, input))
		})
	}
}

func TestInputWithoutObjectsIsAnError(t *testing.T) {
	tests := []struct {
		name string
		text string
	}{
		{name: "empty", text: ""},
		{name: "only comments", text: "# nothing\n---\n"},
		{name: "another command's error", text: "Error: no chart\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			problems := readString(test.text).Problems
			require.Len(t, problems, 1)
			assert.Equal(t, "it holds no Kubernetes object", problems[0].Message)
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, form := range validForms {
		f.Add([]byte(form.text))
	}
	for _, broken := range brokenDocuments {
		f.Add([]byte(broken.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		input := readString(string(data))
		require.Positive(t, len(input.Objects)+len(input.Problems), "every input gives an object or a problem")
		for _, object := range input.Objects {
			assert.Positive(t, object.Subject("metadata", "name").Line)
		}

		objects := objectsAsJSON(t, input)
		readAgain := readString(strings.Join(objects, "\n"))
		assert.Equal(t, objects, objectsAsJSON(t, readAgain), "the objects read the same as JSON")
	})
}

func readAll(paths []string, stdin io.Reader) Input {
	var all Input
	for _, source := range Read(paths, stdin) {
		all.Append(source.Input)
	}
	return all
}
