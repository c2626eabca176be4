package admission

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

const (
	// maxCollectionItems bounds one list or map, because an empty item can take a hundred times its size once decoded.
	maxCollectionItems = 5_000
	// maxTotalItems bounds all the lists and maps of a request together. It allows about 25,000 variables.
	maxTotalItems = 50_000
)

// uncountedFields take about their own size in memory, or none, however many items they have.
var uncountedFields = []string{"args", "managedFields"}

// itemCount is how many items the lists and objects of a JSON document have. It predicts
// the memory that decoding takes, which the size of the document does not.
type itemCount struct {
	total int64
	// largest is the count of the largest list or object.
	largest int64
}

// estimateItems returns a count that is not lower than that of countItems, and is equal to it past the limits.
func estimateItems(body []byte) itemCount {
	// This is many times faster than a scan, and is enough for nearly every Pod.
	commas := int64(bytes.Count(body, []byte(",")))
	if commas < maxCollectionItems {
		return itemCount{total: commas + 1, largest: commas + 1}
	}
	return countItems(body)
}

// countItems leaves the first item of each list and object out of the total, which is then the number of commas.
// It stops at the first fault in the document, as decoding does.
func countItems(body []byte) itemCount {
	var count itemCount
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), decodeOptions)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return count
		}
		// The length of an object counts both its names and its values.
		kind, length := decoder.StackIndex(decoder.StackDepth())
		isName := kind == '{' && length%2 == 1
		if kind == '{' {
			length = (length + 1) / 2
		}
		count.largest = max(count.largest, length)
		if length > 1 && (isName || kind == '[') {
			count.total++
		}
		if isName && slices.Contains(uncountedFields, token.String()) {
			if err := decoder.SkipValue(); err != nil {
				return count
			}
		}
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
	const fix = "give it fewer containers, variables, volumes, mounts, ports, labels or annotations"
	return notice.Notice{Code: codes.TooManyItems, Cause: cause, Fix: fix}, true
}
