package compat

import (
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// publicPackages returns those that another module can import, by import path.
func publicPackages(pkgs []*packages.Package) map[string]*types.Package {
	public := map[string]*types.Package{}
	for _, pkg := range pkgs {
		if pkg.Types.Name() != "main" && !isInternal(pkg.Types) {
			public[pkg.Types.Path()] = pkg.Types
		}
	}
	return public
}

func isInternal(pkg *types.Package) bool {
	return pkg != nil && slices.Contains(strings.Split(pkg.Path(), "/"), "internal")
}

// incompatibleAPIChanges describes each change that could stop an importer from compiling.
// It modifies the current packages' types, as adoptMovedTypes explains.
func incompatibleAPIChanges(released, current map[string]*types.Package) []string {
	for path, pkg := range current {
		if released[path] != nil {
			adoptMovedTypes(released[path], pkg)
		}
	}

	var changes []string
	for _, path := range slices.Sorted(maps.Keys(released)) {
		if current[path] == nil {
			changes = append(changes, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(released[path], current[path]).Changes {
			if !change.Compatible {
				changes = append(changes, path+": "+change.Message)
			}
		}
	}
	return changes
}

// adoptMovedTypes finds each released type that has moved to an internal package and left an
// alias behind, and declares it under the alias's name and package.
//
// No importer can see such a move, but apidiff reports it as a change and then does not look
// inside the type. After this, apidiff compares the type's fields and methods as usual.
func adoptMovedTypes(released, current *types.Package) {
	for _, name := range released.Scope().Names() {
		alias, ok := current.Scope().Lookup(name).(*types.TypeName)
		if !ok || !alias.Exported() {
			continue
		}
		moved, ok := types.Unalias(alias.Type()).(*types.Named)
		if !ok || !isInternal(moved.Obj().Pkg()) {
			continue
		}
		// go/types has no setter for the package of a type.
		declaration := moved.Obj()
		*declaration = *types.NewTypeName(declaration.Pos(), current, name, moved)
	}
}
