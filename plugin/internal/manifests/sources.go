package manifests

import "slices"

// sourceFile finds the object of one file that Kustomize has made another from.
type sourceFile struct {
	objects []Object
	// indexes has the first object of each kind and name.
	indexes map[kindAndName]int
	// lengths are those of the names, each once, from short to long.
	lengths []int
}

type kindAndName struct {
	kind, name string
}

func newSourceFile(objects []Object) sourceFile {
	file := sourceFile{objects: objects, indexes: map[kindAndName]int{}}
	for i, object := range slices.Backward(objects) {
		file.indexes[kindAndName{kind: object.GetKind(), name: object.GetName()}] = i
		file.lengths = append(file.lengths, len(object.GetName()))
	}
	slices.Sort(file.lengths)
	file.lengths = slices.Compact(file.lengths)
	return file
}

// sourceOf guesses by the longest name within that of the built object, which may have gained a prefix and a suffix.
func (f sourceFile) sourceOf(built Object) (source Object, found bool) {
	kind, name := built.GetKind(), built.GetName()
	for _, length := range slices.Backward(f.lengths) {
		var matches []int
		for start := 0; start+length <= len(name); start++ {
			if index, exists := f.indexes[kindAndName{kind: kind, name: name[start : start+length]}]; exists {
				matches = append(matches, index)
			}
		}
		if len(matches) > 0 {
			return f.objects[slices.Min(matches)], true
		}
	}
	return Object{}, false
}
