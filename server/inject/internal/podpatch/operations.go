package podpatch

import (
	"strconv"
	"strings"
)

// operations is an RFC 6902 patch without its closing bracket. It holds only "add"
// operations, which also replace a field that is there.
type operations []byte

// add appends an operation whose value is the parts, joined. A pointer holds only field names,
// indexes and validated keys, none of which needs JSON escaping.
func (o *operations) add(pointer string, valueParts ...[]byte) {
	patch := *o
	if len(patch) == 0 {
		patch = append(patch, '[')
	} else {
		patch = append(patch, ',')
	}
	patch = append(patch, `{"op":"add","path":"`...)
	patch = append(patch, pointer...)
	patch = append(patch, `","value":`...)
	for _, part := range valueParts {
		patch = append(patch, part...)
	}
	patch = append(patch, '}')
	*o = patch
}

// insert adds an item at an index of a list that has length items so far.
func (o *operations) insert(listPointer string, length, index int, item []byte) {
	switch {
	case length == 0:
		// A Pod's JSON omits an empty list, so there is nothing to insert into.
		o.add(listPointer, []byte("["), item, []byte("]"))
	case index == length:
		o.add(listPointer+"/-", item)
	default:
		o.add(listPointer+"/"+strconv.Itoa(index), item)
	}
}

// push adds an item at the end of a list that has length items so far.
func (o *operations) push(listPointer string, length int, item []byte) {
	o.insert(listPointer, length, length, item)
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// setKey adds or replaces an entry of an object that exists.
func (o *operations) setKey(objectPointer, key string, value []byte) {
	o.add(objectPointer+"/"+pointerEscaper.Replace(key), value)
}
