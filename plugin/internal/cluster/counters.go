package cluster

import (
	"bytes"
	"context"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// CallCounts are the API server's calls to one webhook.
type CallCounts struct {
	Total  int
	Failed int
}

// Counters are the API server's own record of its calls. They are those of the one API server that answered.
type Counters struct {
	// Started is when that API server started, and so since when it has counted.
	Started time.Time
	// Before is read ahead of the dry runs, and After behind them. The keys are those of CounterKey.
	Before map[string]CallCounts
	After  map[string]CallCounts
}

// CounterKey names a webhook as the metrics do. They leave out its configuration, so namesakes share their counts.
func (w *Webhook) CounterKey() string {
	switch {
	case w.IsConversion():
		return "conversion/" + w.Name
	case w.Mutating():
		return "admit/" + w.Name
	default:
		return "validating/" + w.Name
	}
}

// SinceStart returns the counts since the API server started.
func (c *Counters) SinceStart(w *Webhook) CallCounts {
	return c.After[w.CounterKey()]
}

// DuringRun returns the counts between the two readings.
func (c *Counters) DuringRun(w *Webhook) CallCounts {
	before := c.Before[w.CounterKey()]
	after := c.After[w.CounterKey()]
	return CallCounts{Total: after.Total - before.Total, Failed: after.Failed - before.Failed}
}

// CountCalls adds the API server's counters to the snapshot. It reads them before and after calling during,
// which tells a failure that goes on from one that is past.
func (c *Client) CountCalls(ctx context.Context, s *Snapshot, during func()) {
	if len(s.Callees()) == 0 {
		during()
		return
	}
	c.progress("reading the API server's metrics")
	counts, started, err := c.scrape(ctx)
	during()
	if err != nil {
		s.Unread[SourceMetrics] = err
		return
	}
	s.Counters = &Counters{Started: started, Before: counts, After: counts}
	if !s.needsSecondReading() {
		return
	}

	counts, started, err = c.scrape(ctx)
	if err != nil {
		s.Unread[SourceMetrics] = err
		return
	}
	s.Counters.After = counts
	if started.Sub(s.Counters.Started).Abs() > time.Second {
		// Another API server has answered, so the two readings cannot be compared.
		s.Counters = &Counters{Started: started, Before: counts, After: counts}
	}
}

// needsSecondReading spares the API server megabytes when nothing has failed, and no failure could be hidden.
func (s *Snapshot) needsSecondReading() bool {
	for _, w := range s.Callees() {
		if s.Counters.SinceStart(w).Failed > 0 || !w.FailsClosed() {
			return true
		}
	}
	return false
}

func (c *Client) scrape(ctx context.Context) (counts map[string]CallCounts, started time.Time, err error) {
	request := c.clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "*/*")
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, time.Time{}, err
	}
	text, _ := result.Raw() // Its error is the one above.
	return parseCounters(text)
}

const (
	requestsMetric    = "apiserver_admission_webhook_request_total"
	rejectionsMetric  = "apiserver_admission_webhook_rejection_count"
	failOpenMetric    = "apiserver_admission_webhook_fail_open_count"
	conversionsMetric = "apiserver_crd_conversion_webhook_duration_seconds_count"
	startTimeMetric   = "process_start_time_seconds"
)

func parseCounters(text []byte) (counts map[string]CallCounts, started time.Time, err error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(wantedSeries(text))
	if err != nil {
		return nil, time.Time{}, err
	}

	counts = map[string]CallCounts{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			value := int(series.GetUntyped().GetValue())
			if name == startTimeMetric {
				started = time.Unix(int64(value), 0)
				continue
			}
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			addSeries(counts, name, labels, value)
		}
	}
	return counts, started, nil
}

// wantedSeries drops all but a thousandth of the text, so that the parser has little to do.
func wantedSeries(text []byte) *bytes.Buffer {
	var wanted bytes.Buffer
	for line := range bytes.Lines(text) {
		name := line[:max(bytes.IndexAny(line, "{ "), 0)]
		switch string(name) {
		case requestsMetric, rejectionsMetric, failOpenMetric, conversionsMetric, startTimeMetric:
			wanted.Write(line)
		}
	}
	return &wanted
}

func addSeries(counts map[string]CallCounts, metric string, labels map[string]string, value int) {
	key := labels["type"] + "/" + labels["name"]
	if metric == conversionsMetric {
		key = "conversion/" + labels["crd_name"]
	}

	sum := counts[key]
	if metric == requestsMetric || metric == conversionsMetric {
		sum.Total += value
	}
	// A rejection with no_error is a denial, which is an answer.
	failedClosed := metric == rejectionsMetric && labels["error_type"] != "no_error"
	if failedClosed || metric == failOpenMetric || labels["succeeded"] == "false" {
		sum.Failed += value
	}
	counts[key] = sum
}
