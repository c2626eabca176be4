package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	otherNamespace = "team2"
	agentAudience  = agentNamespace + "/" + agentName
)

// call is one request to the agent.
type call struct {
	title string
	// namespace is that of the ServiceAccount whose token is sent. It is empty for a call without a token.
	namespace  string
	audience   string
	wantStatus int
}

var calls = []call{
	{title: "no token", wantStatus: http.StatusUnauthorized},
	{
		title:      "for another agent",
		namespace:  agentNamespace,
		audience:   agentNamespace + "/weather-agent",
		wantStatus: http.StatusUnauthorized,
	},
	{title: "from another namespace", namespace: otherNamespace, audience: agentAudience, wantStatus: http.StatusForbidden},
	{title: "a good token", namespace: agentNamespace, audience: agentAudience, wantStatus: http.StatusOK},
}

// showProtection runs the Pod's proxy in front of an app that checks nothing, and prints the answer to each call.
func showProtection(ctx context.Context, plane *testenv.ControlPlane, pod *corev1.Pod) error {
	printStep("Start that Pod's proxy, bin/kagenti-proxy, and call a small app through it with ServiceAccount tokens")
	if err := plane.CreateNamespace(ctx, otherNamespace, nil); err != nil {
		return err
	}
	app := httptest.NewServer(http.HandlerFunc(greet))
	defer app.Close()

	proxy, err := plane.StartProxy(ctx, pod, app.Listener.Addr().String())
	if err != nil {
		return err
	}
	defer proxy.Kill()
	if err := proxy.AwaitReady(ctx); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "    TOKEN\tNAMESPACE\tAUDIENCE\tANSWER")
	for _, c := range calls {
		answer, err := c.send(ctx, plane.Cluster, proxy)
		if err != nil {
			return err
		}
		if err := c.printAnswer(table, answer); err != nil {
			return err
		}
	}
	return nil
}

func greet(w http.ResponseWriter, request *http.Request) {
	fmt.Fprint(w, "Hello, ", request.Header.Get("X-Kagenti-Subject"))
}

func (c call) send(ctx context.Context, cluster *testenv.Cluster, proxy *testenv.Proxy) (testenv.Answer, error) {
	if c.namespace == "" {
		return proxy.Call(ctx, http.MethodGet, "/", "")
	}
	token, err := cluster.Token(ctx, c.namespace, "default", c.audience)
	if err != nil {
		return testenv.Answer{}, err
	}
	return proxy.Call(ctx, http.MethodGet, "/", token)
}

// printAnswer prints a row of the table. It fails for a wrong answer, so that such a demo does not end with "Done".
func (c call) printAnswer(table io.Writer, answer testenv.Answer) error {
	fmt.Fprintf(table, "    %s\t%s\t%s\t%d %s\n",
		c.title, cmp.Or(c.namespace, "-"), cmp.Or(c.audience, "-"), answer.Status, cmp.Or(answer.Reason, answer.Body))
	if answer.Status != c.wantStatus {
		return fmt.Errorf("the call %q got %d, and should get %d: %s", c.title, answer.Status, c.wantStatus, answer.Body)
	}
	return nil
}
