//go:build compat

package compat

// engineExceptions lists each result of the released engine that this one corrects on purpose.
// Any other difference fails TestTheEngineGivesTheReleasedPods, and so does an entry that matches nothing.
//
// Make a matcher as narrow as the correction: check the input, the field and the new value. For example:
//
//	{
//		name:   "warn about gVisor",
//		reason: "The released engine is silent, although proxy-init cannot run there.",
//		matches: func(d difference) bool {
//			usesGVisor := bytes.Contains(d.input.Pod, []byte(`"runtimeClassName":"gvisor"`))
//			return usesGVisor && d.field == "inject.warnings" && strings.Contains(d.current, "gVisor")
//		},
//	},
//
// If no generated Pod shows the correction, add a variation to ci/internal/podgen.
var engineExceptions = []exception{}
