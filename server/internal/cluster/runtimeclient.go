package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
	"github.com/kagenti/kagenti-webhook/server/internal/watch"
)

// groupClient lists and watches the AgentRuntimes of one API group, and passes on those that fit in its budget.
// It converts them one at a time, because a typed client would fail the whole list over one that a later
// operator shaped differently.
type groupClient struct {
	clients  Clients
	resource schema.GroupVersionResource

	// A list is counted in a new budget, which moves from listing to listed to stored as the list
	// is read and then put in the cache. Until then, the old budget describes what the cache holds.
	listing atomic.Pointer[budget]
	listed  atomic.Pointer[budget]
	stored  atomic.Pointer[budget]

	// absentAt is when discovery last showed that the CRD is not installed, or nil after a successful list.
	absentAt atomic.Pointer[time.Time]
}

func newGroupClient(clients Clients, resource schema.GroupVersionResource) *groupClient {
	client := &groupClient{clients: clients, resource: resource}
	client.listed.Store(newBudget())
	client.onCacheChange()
	return client
}

// get starts a request for a path under /apis.
func (c *groupClient) get(path string) *rest.Request {
	return c.clients.REST.Get().AbsPath("/apis", path).SetHeader("Accept", runtime.ContentTypeJSON)
}

func (c *groupClient) List(ctx context.Context, options metav1.ListOptions) (*v1alpha1.AgentRuntimeList, error) {
	if options.Continue == "" {
		c.listing.Store(newBudget())
	}
	listBudget := c.listing.Load()

	body, err := c.get(c.resource.GroupVersion().String()+"/"+c.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Stream(ctx)
	if apierrors.IsNotFound(err) {
		c.listed.Store(newBudget())
		return nil, c.explainNotFound(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	c.absentAt.Store(nil)

	list := &v1alpha1.AgentRuntimeList{}
	list.ListMeta, err = decodeList(body, func(agentRuntime *v1alpha1.AgentRuntime) {
		if listBudget.reserve(agentRuntime) {
			list.Items = append(list.Items, *agentRuntime)
		}
	})
	if err != nil {
		return nil, err
	}
	if list.Continue == "" {
		c.listed.Store(listBudget)
	}
	return list, nil
}

func (c *groupClient) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	events, err := c.clients.Dynamic.Resource(c.resource).Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Map(events, c.stored.Load().convertEvent), nil
}

// onCacheChange makes the last complete list's budget the current one, since the cache has that list.
func (c *groupClient) onCacheChange() {
	stored := c.listed.Load()
	c.stored.Store(stored)
	gauge := metrics.NamespacesOverRuntimeLimit.WithLabelValues(c.resource.GroupResource().String())
	gauge.Set(float64(stored.overLimitCount()))
}

// isOverLimit asks both budgets, because the cache takes a new list just before onCacheChange is called.
func (c *groupClient) isOverLimit(namespace string) bool {
	return c.listed.Load().isOverLimit(namespace) || c.stored.Load().isOverLimit(namespace)
}

// convertEvent converts the object of a watch event. An error event holds a Status, which stays as it is.
// An AgentRuntime that does not fit is reported as deleted, so that the cache drops its earlier version.
func (b *budget) convertEvent(event apiwatch.Event) apiwatch.Event {
	object, ok := event.Object.(*unstructured.Unstructured)
	if !ok || event.Type == apiwatch.Error {
		return event
	}
	agentRuntime := convert(object)
	event.Object = agentRuntime

	b.noteChange(event.Type, agentRuntime.Namespace)
	if event.Type == apiwatch.Deleted {
		b.release(agentRuntime)
	}
	if event.Type == apiwatch.Added || event.Type == apiwatch.Modified {
		fits := b.reserve(agentRuntime)
		if !fits {
			event.Type = apiwatch.Deleted
		}
	}
	return event
}

// discoveryInterval is how long a finding that the CRD is not installed is relied on.
const discoveryInterval = 30 * time.Second

// explainNotFound tells a CRD that is not installed from one that serves only versions that we cannot read.
// The API server answers a list with the same "not found" for both.
func (c *groupClient) explainNotFound(ctx context.Context, notFound error) error {
	absentAt := c.absentAt.Load()
	if absentAt != nil && time.Since(*absentAt) < discoveryInterval {
		return notFound
	}
	versions, err := c.servedVersions(ctx)
	if err != nil {
		return fmt.Errorf("%w, and its other versions cannot be listed: %w", watch.ErrNotServed, err)
	}
	// Discovery lags behind a CRD that is being installed or deleted, and may still have our version.
	if len(versions) > 0 && !slices.Contains(versions, c.resource.Version) {
		return fmt.Errorf("%w: the CRD serves only %q, so new agents are refused; serve %s in it too",
			watch.ErrNotServed, versions, c.resource.Version)
	}
	c.absentAt.Store(new(time.Now()))
	return notFound
}

// servedVersions returns the versions of the API group that have AgentRuntimes.
func (c *groupClient) servedVersions(ctx context.Context) ([]string, error) {
	var group metav1.APIGroup
	if err := c.discover(ctx, c.resource.Group, &group); err != nil {
		return nil, err
	}
	isAgentRuntimes := func(resource metav1.APIResource) bool {
		return resource.Name == c.resource.Resource
	}
	var versions []string
	for _, version := range group.Versions {
		var resources metav1.APIResourceList
		if err := c.discover(ctx, version.GroupVersion, &resources); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(resources.APIResources, isAgentRuntimes) {
			versions = append(versions, version.Version)
		}
	}
	return versions, nil
}

// discover reads the discovery document of a group or a group version. One that does not exist is left empty.
func (c *groupClient) discover(ctx context.Context, path string, document any) error {
	body, err := c.get(path).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, document)
}

// decodeList reads a page of AgentRuntimes, and holds only one of them whole at a time.
// client-go would hold the entire page, whose objects can each be over a megabyte.
func decodeList(body io.Reader, visit func(*v1alpha1.AgentRuntime)) (metav1.ListMeta, error) {
	var listMeta metav1.ListMeta
	decoder := json.NewDecoder(body)
	if err := expectDelimiter(decoder, '{'); err != nil {
		return listMeta, err
	}
	for decoder.More() {
		field, err := decoder.Token()
		if err != nil {
			return listMeta, err
		}
		switch field {
		case "items":
			err = decodeItems(decoder, visit)
		case "metadata":
			err = decoder.Decode(&listMeta)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return listMeta, err
		}
	}
	return listMeta, expectDelimiter(decoder, '}')
}

func decodeItems(decoder *json.Decoder, visit func(*v1alpha1.AgentRuntime)) error {
	if err := expectDelimiter(decoder, '['); err != nil {
		return err
	}
	for decoder.More() {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); err != nil {
			return err
		}
		visit(convert(&object))
	}
	return expectDelimiter(decoder, ']')
}

func expectDelimiter(decoder *json.Decoder, delimiter json.Delim) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	if token != delimiter {
		return errors.New("the API server's answer is not a list of AgentRuntimes")
	}
	return nil
}

// convert returns the fields that can be read, and logs the rest.
func convert(object *unstructured.Unstructured) *v1alpha1.AgentRuntime {
	agentRuntime, err := v1alpha1.FromUnstructured(object)
	if err != nil {
		slog.Warn("ignoring part of an AgentRuntime",
			"namespace", agentRuntime.Namespace, "name", agentRuntime.Name, "error", err)
	}
	return agentRuntime
}
