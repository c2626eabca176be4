package restart

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

// probeWindow is how long probes are begun for, so that many Pods out of reach cost no more time than a few.
const probeWindow = 5 * time.Second

// Cluster is what a run does to one. The tests of the run have their own.
type Cluster interface {
	// Restart begins a rollout.
	Restart(ctx context.Context, workload *workloads.Workload, now time.Time, withAll bool) error
	// Unmark records that the workload's run has ended well.
	Unmark(ctx context.Context, workload *workloads.Workload) error
	// Get returns the workload as it is now. Unlike one from a snapshot, it has its managedFields.
	Get(ctx context.Context, workload *workloads.Workload) (*workloads.Workload, error)
	// Pods returns those that have the labels of the workload's template.
	Pods(ctx context.Context, workload *workloads.Workload) ([]*corev1.Pod, error)
	// Read reads the install and the agents of a namespace again. It takes many requests.
	Read(ctx context.Context, namespace string) (*agents.Fleet, error)
	// SendDryRuns and SendProbes fill in the answers.
	SendDryRuns(ctx context.Context, dryRuns []*cluster.DryRun)
	SendProbes(ctx context.Context, probes []*cluster.Probe) error
}

type liveCluster struct {
	workloads dynamic.Interface
	clientset kubernetes.Interface
	reader    *cluster.Client
	release   string
	version   string
}

// Connect returns the Cluster that the configuration names. The release is empty when any will do.
func Connect(config *rest.Config, reader *cluster.Client, release, pluginVersion string) (Cluster, error) {
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &liveCluster{workloads: dynamicClient, clientset: clientset, reader: reader, release: release, version: pluginVersion}, nil
}

func (c *liveCluster) clientFor(workload *workloads.Workload) dynamic.ResourceInterface {
	resource := appsv1.SchemeGroupVersion.WithResource(strings.ToLower(workload.Kind) + "s")
	return c.workloads.Resource(resource).Namespace(workload.Namespace)
}

func (c *liveCluster) Restart(ctx context.Context, workload *workloads.Workload, now time.Time, withAll bool) error {
	// With whole seconds, two runs in quick succession would write the same template.
	stamp := now.UTC().Format(time.RFC3339Nano)
	mark := stamp
	if withAll {
		mark = allPrefix + stamp
	}
	return c.patch(ctx, workload, fmt.Sprintf(
		`{"metadata":{"annotations":{%q:%q}},"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`,
		inProgressAnnotation, mark, restartedAtAnnotation, stamp))
}

func (c *liveCluster) Unmark(ctx context.Context, workload *workloads.Workload) error {
	return c.patch(ctx, workload, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, inProgressAnnotation))
}

func (c *liveCluster) patch(ctx context.Context, workload *workloads.Workload, patch string) error {
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err := c.clientFor(workload).Patch(ctx, workload.Name, types.MergePatchType, []byte(patch), options)
	return err
}

func (c *liveCluster) Get(ctx context.Context, workload *workloads.Workload) (*workloads.Workload, error) {
	object, err := c.clientFor(workload).Get(ctx, workload.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	current := workloads.From(manifests.Object{Unstructured: object}, new(finding.List))
	if current == nil {
		return nil, errors.New("its Pod template cannot be read")
	}
	return current, nil
}

func (c *liveCluster) Pods(ctx context.Context, workload *workloads.Workload) ([]*corev1.Pod, error) {
	selector := labels.Set(workload.Pod.Labels).String()
	list, err := c.clientset.CoreV1().Pods(workload.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods, nil
}

func (c *liveCluster) Read(ctx context.Context, namespace string) (*agents.Fleet, error) {
	want := cluster.Want{Namespace: namespace, Agents: true, Release: c.release, AllowUnknownConfig: true}
	snapshot, err := c.reader.Read(ctx, want)
	if err != nil {
		return nil, err
	}
	if !snapshot.MayBeInstalled() {
		return nil, errors.New("kagenti-webhook is no longer installed")
	}
	if err := cmp.Or(snapshot.Unread[cluster.SourceAgents], snapshot.FailedRead()); err != nil {
		return nil, err
	}
	return agents.New(snapshot, c.version), nil
}

// SendDryRuns is bounded only by the context, since a workload without a dry run is not restarted.
func (c *liveCluster) SendDryRuns(ctx context.Context, dryRuns []*cluster.DryRun) {
	c.reader.SendDryRuns(ctx, dryRuns, 0)
}

func (c *liveCluster) SendProbes(ctx context.Context, probes []*cluster.Probe) error {
	return c.reader.SendProbes(ctx, probes, probeWindow)
}

const (
	// restartedAtAnnotation is the one that kubectl rollout restart puts on a Pod template.
	restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"
	// inProgressAnnotation marks a workload that a run has restarted, until that run has ended well.
	// It holds the same time, after allPrefix for a run with --all, and lets the next run continue.
	inProgressAnnotation = "kagenti.io/restart-in-progress"
	allPrefix            = "all "
	// fieldManager is not kubectl's, whose fields Flux takes over and removes, which would roll the workload again.
	fieldManager = "helm-kagenti"
)

// mark is the value of inProgressAnnotation. It is zero for a workload that has none.
type mark struct {
	restartedAt string
	withAll     bool
}

func (m mark) exists() bool {
	return m.restartedAt != ""
}

func markOf(workload *workloads.Workload) mark {
	restartedAt, withAll := strings.CutPrefix(workload.Object.GetAnnotations()[inProgressAnnotation], allPrefix)
	return mark{restartedAt: restartedAt, withAll: withAll}
}

// validMark returns the agent's mark only if its last restart is that of a run which has not ended well.
func validMark(ctx context.Context, c Cluster, agent *agents.Agent) mark {
	if whyByHand(agent) != "" {
		return mark{}
	}
	found := markOf(agent.Template)
	if !found.exists() || found.restartedAt != stampOf(agent.Template.Pod) {
		return mark{}
	}
	// A Deployment's controller copies the mark to the ReplicaSet, and kubectl rollout undo copies it back
	// together with its stamp. Only the field's manager shows that.
	current, err := c.Get(ctx, agent.Template)
	if err != nil || !slices.ContainsFunc(current.Object.GetManagedFields(), isOurMark) {
		return mark{}
	}
	return found
}

func isOurMark(entry metav1.ManagedFieldsEntry) bool {
	if entry.Manager != fieldManager || entry.FieldsV1 == nil {
		return false
	}
	return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+inProgressAnnotation+`"`))
}

// stampOf returns the time of the restart that the Pod or the template comes from, or "".
func stampOf(pod *corev1.Pod) string {
	return pod.Annotations[restartedAtAnnotation]
}

// isOfTemplate reports whether the Pod was made since the workload's last restart.
func isOfTemplate(pod *corev1.Pod, workload *workloads.Workload) bool {
	return stampOf(pod) == stampOf(workload.Pod)
}
