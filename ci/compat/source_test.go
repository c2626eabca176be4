package compat

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// dependency is an importer that knows one package.
type dependency struct {
	*packages.Package
}

func (d dependency) Import(path string) (*types.Package, error) {
	if d.Package == nil || d.Types.Path() != path {
		return nil, fmt.Errorf("no package %s", path)
	}
	return d.Types, nil
}

// typeCheck makes a package of one file, which may import one other package.
func typeCheck(t *testing.T, path, source string, imported *packages.Package) *packages.Package {
	t.Helper()
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, "source.go", source, 0)
	require.NoError(t, err)

	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	config := types.Config{Importer: dependency{Package: imported}}
	checked, err := config.Check(path, fileSet, []*ast.File{file}, info)
	require.NoError(t, err)
	return &packages.Package{Types: checked, TypesInfo: info}
}

func TestConstantsOfType(t *testing.T) {
	pkg := typeCheck(t, "example/codes", `package codes
		type Code string
		type Alias = Code
		type Other string
		func register(code Code) Code { return code }

		const typed Code = "typed"
		const aliased Alias = "aliased"
		const other Other = "other"
		var passed = register("passed")
		var plain = "plain"
		// "commented" is not a code.`, nil)

	codes := constantsOfType([]*packages.Package{pkg}, pkg.Types.Scope().Lookup("Code").Type())

	assert.Equal(t, inventory{"typed": "", "aliased": "", "passed": ""}, codes)
}

func TestMetricInventory(t *testing.T) {
	client := typeCheck(t, prometheusPackage, `package prometheus
		type CounterOpts struct{ Namespace, Subsystem, Name, Help string }
		type GaugeOpts CounterOpts`, nil)
	pkg := typeCheck(t, "example/metrics", `package metrics
		import "`+prometheusPackage+`"
		const namespace = "kagenti"
		var whole = prometheus.CounterOpts{Name: "kagenti_reads_total", Help: "Reads."}
		var inParts = prometheus.GaugeOpts{Namespace: namespace, Subsystem: "config", Name: "valid"}
		var unrelated = struct{ Name string }{Name: "kagenti_other"}`, client)

	metrics := metricInventory([]*packages.Package{pkg})

	assert.Equal(t, inventory{"kagenti_reads_total": "counter", "kagenti_config_valid": "gauge"}, metrics)
}
