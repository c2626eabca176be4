package podpatch

import (
	"strconv"
	"strings"
)

// operations is an RFC 6902 patch without its closing bracket.
type operations []byte

// add sets a field, whether or not it is there, or inserts into a list. Its value is the parts, joined.
func (o *operations) add(pointer string, valueParts ...[]byte) {
	o.appendOperation("add", pointer, valueParts...)
}

// replaceItem replaces the item at an index of a list.
func (o *operations) replaceItem(listPointer string, index int, item []byte) {
	o.appendOperation("replace", listPointer+"/"+strconv.Itoa(index), item)
}

// appendOperation need not escape the pointer, which holds only field names, indexes and validated keys.
func (o *operations) appendOperation(op, pointer string, valueParts ...[]byte) {
	patch := *o
	if len(patch) == 0 {
		patch = append(patch, '[')
	} else {
		patch = append(patch, ',')
	}
	patch = append(patch, `{"op":"`...)
	patch = append(patch, op...)
	patch = append(patch, `","path":"`...)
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
