package rejection

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

var quotaAmounts = regexp.MustCompile(`requested: (\S+), used: (\S+), limited: `)

// QuotaUsage returns what one Pod asks of each exceeded resource, and how much of it is in use.
// Both are empty for any other kind than QuotaExceeded.
func (r Rejection) QuotaUsage() (requested, used corev1.ResourceList) {
	match := quotaAmounts.FindStringSubmatch(r.Reason)
	if r.Kind != QuotaExceeded || match == nil {
		return nil, nil
	}
	return parseResources(match[1]), parseResources(match[2])
}

// parseResources reads "NAME=AMOUNT,NAME=AMOUNT". It leaves out what it cannot read, as in a message that was cut.
func parseResources(text string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for entry := range strings.SplitSeq(text, ",") {
		name, written, _ := strings.Cut(entry, "=")
		// Anyone who may write an event chooses this text, so it gets the limits of a manifest.
		var amount resource.Quantity
		err := json.Unmarshal([]byte(strconv.Quote(written)), &amount, parse.LimitedQuantities())
		if err == nil {
			resources[corev1.ResourceName(name)] = amount
		}
	}
	return resources
}
