package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/rejection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// DryRuns are the Pods that were sent through the real admission chain, and not stored.
type DryRuns struct {
	// DryRunsWanted is false when the user turned them off.
	DryRunsWanted bool
	// ExampleDryRun shows whether the webhook injects. It is nil if the webhook selects none.
	ExampleDryRun *DryRun
	// AgentDryRuns show whether agents can get Pods. Each agent namespace has at least one.
	AgentDryRuns []*DryRun
	// WebhookDryRuns are plain Pods, which reach the webhooks that the others do not.
	WebhookDryRuns []*DryRun
}

// AllDryRuns returns the dry runs of every purpose.
func (d *DryRuns) AllDryRuns() []*DryRun {
	all := slices.Concat(d.AgentDryRuns, d.WebhookDryRuns)
	if d.ExampleDryRun != nil {
		all = slices.Insert(all, 0, d.ExampleDryRun)
	}
	return all
}

// DryRun is one Pod, and the API server's answer.
type DryRun struct {
	Namespace string
	// Workload is the one whose own Pod was sent. It is nil for a Pod that the plugin made up.
	Workload *workloads.Workload
	Sent     *corev1.Pod
	// Admitted is the Pod that the API server returned, unless Err is set.
	Admitted *corev1.Pod
	Warnings []string
	Err      error
}

var errOutOfTime = errors.New("the dry runs before it took too long")

// Rejection explains Err, which must be set.
func (d *DryRun) Rejection() rejection.Rejection {
	return rejection.Parse(d.Err.Error())
}

// WasNotTried reports whether the dry run says nothing about admission, because the Pod never went through it.
func (d *DryRun) WasNotTried() bool {
	if d.Err == nil {
		return false
	}
	var status apierrors.APIStatus
	if !errors.As(d.Err, &status) || apierrors.IsTooManyRequests(d.Err) {
		return true
	}
	kind := d.Rejection().Kind
	return kind == rejection.NotAllowed || kind == rejection.NoDryRun
}

// SendDryRuns records the API server's answer in each. It starts none after the window, unless that is 0.
func (c *Client) SendDryRuns(ctx context.Context, dryRuns []*DryRun, window time.Duration) {
	c.progress("sending dry-run Pods")
	start := time.Now()
	concurrently(dryRuns, maxConcurrentRequests, func(dryRun *DryRun) {
		if window != 0 && time.Since(start) > window {
			dryRun.Err = errOutOfTime
			return
		}
		c.sendDryRun(ctx, dryRun)
	})
}

func (c *Client) sendDryRun(ctx context.Context, dryRun *DryRun) {
	// A workload's own JSON keeps the fields that are newer than our Go types.
	body, _ := json.Marshal(dryRun.Sent) // A Pod always encodes.
	if dryRun.Workload != nil {
		body = dryRun.Workload.DryRunPod()
	}

	result := c.clientset.CoreV1().RESTClient().Post().
		Namespace(dryRun.Namespace).
		Resource("pods").
		Param("dryRun", metav1.DryRunAll).
		SetHeader("Content-Type", "application/json").
		Body(body).
		Do(ctx)
	for _, warning := range result.Warnings() {
		dryRun.Warnings = append(dryRun.Warnings, warning.Text)
	}

	admitted := new(corev1.Pod)
	dryRun.Err = result.Into(admitted)
	if dryRun.Err == nil {
		dryRun.Admitted = admitted
	}
}
