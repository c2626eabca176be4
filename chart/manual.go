package chart

import (
	"fmt"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"
)

// ManualURL returns the address of a page under docs/, in the manual of this chart's version.
func ManualURL(page string) string {
	return manualFolder() + page
}

var manualFolder = sync.OnceValue(func() string {
	var metadata chart.Metadata
	text, _ := Files.ReadFile("Chart.yaml") // It is embedded.
	if err := yaml.Unmarshal(text, &metadata); err != nil {
		panic(fmt.Sprint("the embedded chart is broken: ", err))
	}
	return metadata.Home + "/blob/v" + metadata.AppVersion + "/docs/"
})
