package main

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"strings"
)

const keysFile = "server/inject/names/keys.go"

// labelsPage returns the page of labels and annotations. Each const block in keysFile becomes a Markdown list,
// which the template finds under the name of the block's first constant.
func labelsPage(root fs.FS) (string, error) {
	source, err := fs.ReadFile(root, keysFile)
	if err != nil {
		return "", err
	}
	lists, err := keyLists(source)
	if err != nil {
		return "", err
	}
	return render("labels.md.tmpl", lists)
}

func keyLists(source []byte) (map[string]string, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, keysFile, source, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	// The type checker works out values such as Prefix + "type".
	checked, err := new(types.Config).Check("names", positions, []*ast.File{file}, nil)
	if err != nil {
		return nil, err
	}

	lists := map[string]string{}
	for _, declaration := range file.Decls {
		block, ok := declaration.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST || !block.Lparen.IsValid() {
			continue
		}
		var items []string
		for _, spec := range block.Specs {
			item, err := keyItem(spec.(*ast.ValueSpec), checked.Scope())
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		first := block.Specs[0].(*ast.ValueSpec).Names[0].Name
		lists[first] = strings.Join(items, "\n")
	}
	return lists, nil
}

// keyItem returns a constant's doc comment as a list item, with the key in place of the constant's name.
func keyItem(spec *ast.ValueSpec, scope *types.Scope) (string, error) {
	name := spec.Names[0].Name
	text, found := strings.CutPrefix(firstParagraph(spec.Doc.Text()), name+" ")
	if !found {
		return "", fmt.Errorf("%s needs a comment that starts with its name", name)
	}
	key := constant.StringVal(scope.Lookup(name).(*types.Const).Val())
	return fmt.Sprintf("- `%s` %s", key, text), nil
}
