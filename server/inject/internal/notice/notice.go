// Package notice defines why a Pod is skipped, refused or warned about.
package notice

// Notice is one reason or warning, with what to do about it.
type Notice struct {
	Code  Code
	Cause string
	Fix   string
}

// String is the form that users read in kubectl's output and in events.
func (n Notice) String() string {
	return "[" + string(n.Code) + "] " + n.Cause + ". Fix: " + n.Fix
}

// List collects everything that is wrong with a Pod, so that one attempt shows it all.
type List struct {
	Refusals []Notice
	Warnings []Notice
}

// Refuse records a reason not to admit the Pod.
func (l *List) Refuse(notice Notice) {
	l.Refusals = append(l.Refusals, notice)
}

// Warn records something that will run, but probably not as its author expects.
func (l *List) Warn(notice Notice) {
	l.Warnings = append(l.Warnings, notice)
}

// Refused reports whether there is any reason not to admit the Pod.
func (l *List) Refused() bool {
	return len(l.Refusals) > 0
}
