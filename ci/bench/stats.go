package main

import (
	"cmp"
	"slices"
	"time"
)

// rounds is how often each load is measured. It is odd, so that one round is the median.
const rounds = 5

// measurement is the result of one round of load.
type measurement struct {
	// cpu is the server's CPU time per admission.
	cpu       time.Duration
	perSecond float64
	p50       time.Duration
	p99       time.Duration
}

// summarize turns the latency of each request, and the round's total CPU time and length, into a measurement.
func summarize(latencies []time.Duration, cpuUsed, elapsed time.Duration) measurement {
	requests := len(latencies)
	return measurement{
		cpu:       cpuUsed / time.Duration(requests),
		perSecond: float64(requests) / elapsed.Seconds(),
		p50:       percentile(latencies, 50),
		p99:       percentile(latencies, 99),
	}
}

// cpuRatio returns this measurement's CPU time as a multiple of the baseline's.
func (m measurement) cpuRatio(baseline measurement) float64 {
	return float64(m.cpu) / float64(baseline.cpu)
}

// percentile sorts the samples in place. It rounds down to a sample, and does not interpolate.
func percentile(samples []time.Duration, percent int) time.Duration {
	slices.Sort(samples)
	lastIndex := len(samples) - 1
	return samples[lastIndex*percent/100]
}

// medians returns, for each load, the round with the median CPU time.
// The loads take turns, so that a noisy moment is spread over all of them.
func medians(loads ...func() measurement) []measurement {
	roundsByLoad := make([][]measurement, len(loads))
	for range rounds {
		for i, load := range loads {
			roundsByLoad[i] = append(roundsByLoad[i], load())
		}
	}

	results := make([]measurement, len(loads))
	for i, measurements := range roundsByLoad {
		slices.SortFunc(measurements, func(a, b measurement) int {
			return cmp.Compare(a.cpu, b.cpu)
		})
		results[i] = measurements[rounds/2]
	}
	return results
}
