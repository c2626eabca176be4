package compat

import (
	"go/ast"
	"go/constant"
	"go/types"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/tools/go/packages"
)

// constantsOfType lists the value of each string constant of that type in the packages.
// It goes by type, so it does not matter where a code is declared, or how.
func constantsOfType(pkgs []*packages.Package, wanted types.Type) inventory {
	values := inventory{}
	for _, pkg := range pkgs {
		for _, expression := range pkg.TypesInfo.Types {
			text := stringValue(expression)
			if text != "" && types.Identical(expression.Type, wanted) {
				values[text] = ""
			}
		}
	}
	return values
}

// stringValue is empty unless the expression is a string constant.
func stringValue(expression types.TypeAndValue) string {
	if expression.Value == nil || expression.Value.Kind() != constant.String {
		return ""
	}
	return constant.StringVal(expression.Value)
}

const prometheusPackage = "github.com/prometheus/client_golang/prometheus"

var metricKinds = map[string]string{
	prometheusPackage + ".CounterOpts":   "counter",
	prometheusPackage + ".GaugeOpts":     "gauge",
	prometheusPackage + ".HistogramOpts": "histogram",
	prometheusPackage + ".SummaryOpts":   "summary",
}

// metricInventory lists each metric that the packages declare, with its kind. It reads
// the source because a running server shows a vector only once that has a sample.
func metricInventory(pkgs []*packages.Package) inventory {
	metrics := inventory{}
	for _, pkg := range pkgs {
		for expression, info := range pkg.TypesInfo.Types {
			literal, isLiteral := expression.(*ast.CompositeLit)
			if !isLiteral {
				continue
			}
			if kind, ok := metricKinds[info.Type.String()]; ok {
				fields := stringFields(pkg.TypesInfo, literal)
				name := prometheus.BuildFQName(fields["Namespace"], fields["Subsystem"], fields["Name"])
				metrics[name] = kind
			}
		}
	}
	return metrics
}

// stringFields returns the fields of a struct literal that are set to string constants.
func stringFields(info *types.Info, literal *ast.CompositeLit) map[string]string {
	fields := map[string]string{}
	for _, element := range literal.Elts {
		if field, ok := element.(*ast.KeyValueExpr); ok {
			fields[types.ExprString(field.Key)] = stringValue(info.Types[field.Value])
		}
	}
	return fields
}
