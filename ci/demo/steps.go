package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

const (
	releaseName      = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
	agentName        = "travel-agent"
	agentManifest    = "docs/examples/travel-agent.yaml"
)

// runSteps runs the whole demo, and returns the cluster that it started.
func runSteps(ctx context.Context, runner testenv.Runner) (*testenv.Cluster, error) {
	printStep("Start etcd, kube-apiserver and kube-controller-manager")
	plane, err := testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: runner})
	if err != nil {
		return nil, err
	}
	if err := installWebhook(ctx, plane); err != nil {
		return nil, err
	}
	pod, err := deployAgent(ctx, plane.Cluster)
	if err != nil {
		return nil, err
	}
	if err := showInjection(ctx, plane.Cluster, pod); err != nil {
		return nil, err
	}
	if err := showProtection(ctx, plane, pod); err != nil {
		return nil, err
	}
	if err := runDoctor(ctx, plane.Cluster); err != nil {
		return nil, err
	}
	return plane.Cluster, nil
}

func installWebhook(ctx context.Context, plane *testenv.ControlPlane) error {
	printStep("Install the chart. There is no node, so the server runs beside the cluster")
	address := testenv.FreeAddress()
	_, err := runCommand(ctx, plane.Cluster, testenv.Helm4,
		"install", releaseName, "./chart", "-n", releaseNamespace, "--create-namespace", "--wait",
		"--set", "replicaCount=0,webhook.url=https://"+address)
	if err != nil {
		return err
	}

	printStep("Start bin/kagenti-webhook with the Deployment's arguments, ConfigMaps and token")
	server, err := plane.StartServer(ctx, releaseNamespace, releaseName, address)
	if err != nil {
		return err
	}
	return server.AwaitReady(ctx)
}

// deployAgent applies the example agent, and returns its Pod.
func deployAgent(ctx context.Context, cluster *testenv.Cluster) (*corev1.Pod, error) {
	printStep("Deploy an agent into an empty namespace. It asks for protection with the label kagenti.io/type: agent")
	if err := cluster.CreateNamespace(ctx, agentNamespace, nil); err != nil {
		return nil, err
	}
	_, err := runCommand(ctx, cluster, testenv.Kubectl, "apply", "-n", agentNamespace, "-f", agentManifest)
	if err != nil {
		return nil, err
	}
	pods, err := cluster.AwaitPods(ctx, agentNamespace, "app="+agentName, 1)
	if err != nil {
		return nil, err
	}
	return &pods[0], nil
}

// showInjection shows that the Pod has the sidecars, and that its Deployment is unchanged.
func showInjection(ctx context.Context, cluster *testenv.Cluster, pod *corev1.Pod) error {
	deployment, err := cluster.AppsV1().Deployments(agentNamespace).Get(ctx, agentName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	status, err := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
	if err != nil {
		return fmt.Errorf("the Pod was not injected: %w", err)
	}

	printStep("Its Pod has the sidecars")
	printContainers(os.Stdout, &pod.Spec, status.Sidecars)

	printStep("Its Deployment does not, so Argo CD and Flux see no drift")
	printContainers(os.Stdout, &deployment.Spec.Template.Spec, status.Sidecars)
	fmt.Println()
	// kubectl diff fails if there is a difference.
	_, err = runCommand(ctx, cluster, testenv.Kubectl, "diff", "-n", agentNamespace, "-f", agentManifest)
	if err != nil {
		return err
	}
	fmt.Println("    (no difference)")
	return nil
}

func runDoctor(ctx context.Context, cluster *testenv.Cluster) error {
	printStep("Ask the Helm plugin")
	if err := cluster.InstallPlugin(); err != nil {
		return err
	}
	checklist, err := runCommand(ctx, cluster, testenv.Helm4, "kagenti", "doctor")
	if err != nil {
		return err
	}
	fmt.Print("\n", checklist)
	return nil
}

// runCommand prints a command as a user would type it, runs it from the checkout's root, and returns its output.
func runCommand(ctx context.Context, cluster *testenv.Cluster, tool testenv.Tool, args ...string) (string, error) {
	fmt.Printf("    $ %s %s\n", tool.Program, strings.Join(args, " "))
	cmd := cluster.Command(ctx, tool, args...)
	cmd.Dir = testenv.Path()
	output := testenv.Run(cmd)
	return output.Stdout, output.Err
}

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

func printStep(title string) {
	fmt.Printf("\n==> %s\n", title)
}

// printContainers prints a table of a Pod's containers, in the order in which they start.
func printContainers(out io.Writer, spec *corev1.PodSpec, injectedNames []string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "    CONTAINER\tROLE\tIMAGE")
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		role := containerRole(&container, injectedNames)
		fmt.Fprintf(table, "    %s\t%s\t%s\n", container.Name, role, container.Image)
	}
	table.Flush()
}

func containerRole(container *corev1.Container, injectedNames []string) string {
	if !slices.Contains(injectedNames, container.Name) {
		return "app"
	}
	// An init container with a restart policy is a native sidecar.
	if container.RestartPolicy != nil {
		return "injected sidecar"
	}
	return "injected, runs once"
}

// printAccessInstructions prints the commands that point the user's shell at the running cluster.
func printAccessInstructions(out io.Writer, clusterEnv []string, helmDir, kubectlDir string) {
	fmt.Fprint(out, "\nThe cluster is still running. Use it with:\n\n")
	for _, variable := range clusterEnv {
		name, value, _ := strings.Cut(variable, "=")
		// HELM_DATA_HOME is where Helm finds the plugin.
		if name == "KUBECONFIG" || name == "HELM_DATA_HOME" {
			fmt.Fprintf(out, "  export %s=%q\n", name, value)
		}
	}
	fmt.Fprintf(out, "  export PATH=\"%s:%s:$PATH\"\n", helmDir, kubectlDir)
	fmt.Fprint(out, "\nStop it with: make demo-down\n")
}
