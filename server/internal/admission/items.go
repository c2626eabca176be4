package admission

import (
	"bytes"
	"fmt"

	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// maxCountedDepth is deeper than any field that is decoded.
const maxCountedDepth = 32

// itemCount is how many items the lists and objects of a JSON document have. It predicts
// the memory that decoding takes, which the size of the document does not.
type itemCount struct {
	total int
	// largest is the count of the largest list or object.
	largest int
}

// estimateItems returns a count that is not lower than that of countItems, and is equal to it past the limits.
func estimateItems(body []byte) itemCount {
	// This is many times faster than a scan, and is enough for nearly every Pod.
	commas := bytes.Count(body, []byte(","))
	if commas < maxCollectionItems {
		return itemCount{total: commas + 1, largest: commas + 1}
	}
	return countItems(body)
}

// countItems counts the commas between items, so the total leaves out the first item of each list and object.
// It does not validate the document, since the decoder stops at the first fault.
func countItems(body []byte) itemCount {
	var count itemCount
	var commasAtDepth [maxCountedDepth]int
	var lastString []byte
	depth := 0
	// countedDepth is the greatest depth that counts. It is lower inside a field that stays encoded.
	countedDepth := maxCountedDepth - 1

	for i := 0; i < len(body) && depth >= 0; i++ {
		switch body[i] {
		case '"':
			end := endOfString(body, i+1)
			lastString = body[i+1 : end]
			i = end
		case '[', '{':
			if depth < countedDepth && staysEncoded(lastString) {
				countedDepth = depth
			}
			lastString = nil
			depth++
			if depth <= countedDepth {
				commasAtDepth[depth] = 0
			}
		case ']', '}':
			lastString = nil
			depth--
			if depth == countedDepth {
				countedDepth = maxCountedDepth - 1
			}
		case ',':
			lastString = nil
			if depth <= countedDepth {
				commasAtDepth[depth]++
				count.total++
				count.largest = max(count.largest, commasAtDepth[depth]+1)
			}
		}
	}
	return count
}

// endOfString returns the index of the quote that ends a string, or the length of the body if none does.
func endOfString(body []byte, start int) int {
	for i := start; i < len(body); i++ {
		switch body[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return len(body)
}

// staysEncoded reports whether a field takes about its own size in memory, or none, however
// many items it has. These fields are most of a large Pod.
func staysEncoded(field []byte) bool {
	switch string(field) {
	case "env", "command", "args", "managedFields", "oldObject":
		return true
	default:
		return false
	}
}

// refusal returns the reason to refuse a request with this count, if it is past a limit.
func (c itemCount) refusal() (reason notice.Notice, refused bool) {
	var cause string
	switch {
	case c.largest > maxCollectionItems:
		cause = fmt.Sprintf("the object has a list or map of %d items, and the limit is %d",
			c.largest, maxCollectionItems)
	case c.total > maxTotalItems:
		cause = fmt.Sprintf("the object has over %d items in its lists and maps, which is the limit", maxTotalItems)
	default:
		return notice.Notice{}, false
	}
	const fix = "give it fewer containers, volumes, mounts, ports, labels or annotations"
	return notice.Notice{Code: codeTooManyItems, Cause: cause, Fix: fix}, true
}
