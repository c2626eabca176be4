package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	// probePath is on no usual list of open paths, and makes no app do any work.
	probePath    = "/kagenti-status-probe"
	probeTimeout = 10 * time.Second
	// maxProbeBody is enough for the API server's own errors, and maxPageSize for a proxy's status and keys.
	maxProbeBody = 16 << 10
	maxPageSize  = 512 << 10
)

// Probe is one GET without a token to a port of a Pod, and what came of it.
type Probe struct {
	Pod  *corev1.Pod
	Port int32
	// Path is a page of the proxy's health port. It is empty for the request that the proxy is to refuse.
	Path string

	// StatusCode is that of the Pod's own answer. It is 0 if Err is set.
	StatusCode int
	// Challenge is the answer's WWW-Authenticate header, and Body the start of its body. They show who answered.
	Challenge string
	Body      []byte
	Err       error
}

// WasRefused reports whether the request reached the Pod, and found that nothing listens on the port.
func (p *Probe) WasRefused() bool {
	_, fromAPIServer := errors.AsType[*apierrors.StatusError](p.Err)
	return fromAPIServer && strings.Contains(p.Err.Error(), "connection refused")
}

// SendProbes goes through the API server's Pod proxy. A port-forward would enter on loopback, and skip the redirect.
// It starts none after the window, unless that is 0.
func (c *Client) SendProbes(ctx context.Context, probes []*Probe, window time.Duration) error {
	c.progress("probing the agents")
	transport, err := rest.TransportFor(c.config)
	if err != nil {
		return err
	}
	client := &http.Client{
		Transport: transport,
		Timeout:   probeTimeout,
		// The transport adds the user's credentials to any request, and the Pod chooses where a redirect leads.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	// What has no answer by then is not proved, which says more than giving up on the whole command.
	if deadline, has := ctx.Deadline(); has {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-time.Second))
		defer cancel()
	}
	start := time.Now()
	concurrently(probes, maxConcurrentRequests, func(probe *Probe) {
		probe.Err = errors.New("the probes before it took too long")
		if window == 0 || time.Since(start) < window {
			probe.Err = c.sendProbe(ctx, client, probe)
		}
	})
	return nil
}

func (c *Client) sendProbe(ctx context.Context, client *http.Client, probe *Probe) error {
	path, limit := probePath, int64(maxProbeBody)
	if probe.Path != "" {
		path, limit = probe.Path, maxPageSize
	}
	address := c.clientset.CoreV1().RESTClient().Get().
		Namespace(probe.Pod.Namespace).
		Resource("pods").
		Name(fmt.Sprintf("%s:%d", probe.Pod.Name, probe.Port)).
		SubResource("proxy").
		Suffix(path).
		URL()
	address.RawQuery = ""
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	body, _ := io.ReadAll(io.LimitReader(response.Body, limit)) // An answer that breaks off is still one.

	// The API server has a 401 of its own, which must not pass for the proxy's.
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // A Pod may send anything.
	if status.Kind == "Status" && status.Status == metav1.StatusFailure {
		return &apierrors.StatusError{ErrStatus: status}
	}
	probe.StatusCode = response.StatusCode
	probe.Challenge = response.Header.Get("WWW-Authenticate")
	probe.Body = body
	return nil
}

// Decode reads the JSON of a page.
func (p *Probe) Decode(into any) error {
	if p.Err != nil {
		return p.Err
	}
	if p.StatusCode != http.StatusOK {
		return fmt.Errorf("port %d answered with HTTP %d", p.Port, p.StatusCode)
	}
	return json.Unmarshal(p.Body, into)
}

// GetJSON reads one of the API server's own pages.
func (c *Client) GetJSON(ctx context.Context, path string, into any) error {
	body, err := c.clientset.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", "*/*").DoRaw(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
