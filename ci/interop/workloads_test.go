//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The namespaces, by their issuer.
const (
	withKeycloak     = peers.Namespace
	withNoIssuer     = "no-issuer"
	withOIDCProvider = "oidc-provider"
)

// toolURL is where an agent's code calls its tool.
const toolURL = "http://weather-tool:8000/mcp"

// team is the apps that one test runs in one namespace, in one language.
type team struct {
	t         *testing.T
	namespace string
	language  peers.Language
	// hosts maps the first label of a host's name to a HOST:PORT on loopback.
	hosts sync.Map
}

// newTeam starts the company's proxy, which takes the place of the cluster's DNS.
func newTeam(t *testing.T, namespace string, language peers.Language) *team {
	t.Helper()
	tm := &team{t: t, namespace: namespace, language: language}
	serve(t, companyProxyAddress, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, _, _ := strings.Cut(r.URL.Hostname(), ".")
		address, known := tm.hosts.Load(name)
		if !known {
			http.Error(w, "this test has no host "+r.URL.Host, http.StatusBadGateway)
			return
		}
		relayTo(address.(string)).ServeHTTP(w, r)
	}))
	return tm
}

// withTunnels adds the language whose calls reach the proxy inside a tunnel.
var withTunnels = []peers.Language{peers.Python, peers.Node, peers.Node24}

// inEach runs a subtest with the apps of each language.
func inEach(t *testing.T, languages []peers.Language, namespace string, test func(t *testing.T, team *team)) {
	for _, language := range languages {
		t.Run(language.Name, func(t *testing.T) {
			test(t, newTeam(t, namespace, language))
		})
	}
}

// serve listens until the test ends.
func serve(t *testing.T, address string, handler http.Handler) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // It ends with ErrServerClosed.
	t.Cleanup(func() { server.Close() })
}

// relayTo passes requests on with their Host header, and holds back no part of an answer.
func relayTo(address string) http.Handler {
	rewrite := func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: address})
		r.Out.Host = r.In.Host
	}
	proxy := &httputil.ReverseProxy{Rewrite: rewrite, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// net/http closes the body once the answer starts. If ReverseProxy still reads it then, it cuts the answer off.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}

// workload is a Pod's proxy, with the app behind it.
type workload struct {
	*testenv.Proxy
	team       *team
	name       string
	appAddress string
}

// credentials are the content of a client's Secret.
type credentials struct{ id, secret string }

// startTool runs the tool as the Service weather-tool, and behind an ingress at publicToolURL.
func (tm *team) startTool() *workload {
	tm.t.Helper()
	tool := tm.startProxy("weather-tool", "tool", nil)
	command, err := tm.language.Tool(tool.appAddress)
	require.NoError(tm.t, err)
	tool.startApp(command)

	tm.hosts.Store(tool.name, tool.Address)
	serve(tm.t, ingressAddress, relayTo(tool.Address))
	return tool
}

// startAgent runs an agent. With no credentials, its Pod names no Secret.
func (tm *team) startAgent(name string, login *credentials) *workload {
	tm.t.Helper()
	agent := tm.startProxy(name, "agent", login)
	command, err := tm.language.Agent(agent.appAddress, "http://"+agent.Address, toolURL)
	require.NoError(tm.t, err)
	agent.startApp(command)
	return agent
}

// startProxy deploys a workload, unless an earlier test has, and runs the proxy of its Pod.
func (tm *team) startProxy(name, workloadType string, login *credentials) *workload {
	t := tm.t
	t.Helper()
	w := &workload{team: tm, name: name, appAddress: testenv.FreeAddress()}

	annotations := ""
	if login != nil {
		w.writeSecret(*login)
		annotations = "kagenti.io/keycloak-client-credentials-secret-name: " + name
	}
	manifest, err := readTestdata("workload.yaml")
	require.NoError(t, err)
	manifest = strings.NewReplacer("$NAME", name, "$TYPE", workloadType, "$ANNOTATIONS", annotations).Replace(manifest)
	_, err = plane.Apply(t.Context(), tm.namespace, manifest)
	require.NoError(t, err)
	pods, err := plane.AwaitPods(t.Context(), tm.namespace, "app="+name, 1)
	require.NoError(t, err)

	w.Proxy, err = plane.StartProxy(t.Context(), &pods[0], w.appAddress)
	require.NoError(t, err)
	stopAtEnd(t, "the proxy of "+name, w.Process)
	return w
}

func (w *workload) writeSecret(login credentials) {
	t := w.team.t
	t.Helper()
	secret := corev1ac.Secret(w.name, w.team.namespace).
		WithStringData(map[string]string{"client-id.txt": login.id, "client-secret.txt": login.secret})
	require.NoError(t, plane.Client.Apply(t.Context(), secret, client.FieldOwner("interop")))
}

// startApp runs the app with its container's variables, and returns once it answers through the proxy.
func (w *workload) startApp(command peers.Command) {
	t := w.team.t
	t.Helper()
	env, err := w.AppEnv(t.Context(), "app")
	require.NoError(t, err)
	app, err := command.With(env...).Start(testenv.Runner{Dir: t.TempDir()}, w.name)
	require.NoError(t, err)
	stopAtEnd(t, w.name, app)

	require.NoError(t, w.AwaitReady(t.Context()))
	require.NoError(t, app.Await(t.Context(), func() error {
		answer, err := w.Call(t.Context(), http.MethodGet, peers.HealthPath, "")
		if err == nil && answer.Status != http.StatusOK {
			return fmt.Errorf("%d: %s", answer.Status, answer.Body)
		}
		return err
	}))
}

// stopAtEnd kills a process when the test ends, and shows its log if the test has failed.
func stopAtEnd(t *testing.T, name string, process *testenv.Process) {
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the log of %s:\n%s", name, process.Log())
		}
	})
}

// ask sends a message to an agent with the A2A client, as the token's user.
func (w *workload) ask(token, message string) peers.Answer {
	t := w.team.t
	t.Helper()
	command, err := w.team.language.A2AClient("http://"+w.Address, token, message)
	require.NoError(t, err)
	output := command.Run(t.Context())
	require.NoError(t, output.Err)
	answer, err := peers.ParseAnswer(output.Stdout)
	require.NoError(t, err)
	return answer
}

// callTool has an agent call the tool, which must answer, and returns what the tool saw.
func (w *workload) callTool(token string) peers.Identity {
	w.team.t.Helper()
	answer := w.ask(token, peers.AskTool)
	require.Equal(w.team.t, http.StatusOK, answer.Status, answer.Body)
	return answer.Seen
}

// identity is what a tool should see, in the token and in the proxy's headers alike.
func identity(subject, client, audience string) peers.Identity {
	return peers.Identity{
		Subject: subject, SubjectHeader: subject,
		Client: client, ClientHeader: client,
		Audiences: []string{audience},
	}
}

// logLine is what a proxy writes for a request.
type logLine struct {
	Subject string
	Client  string
	Status  int
	Reason  string
	Detail  string
}

// awaitLogLine waits for a line that has all of these fields. A proxy writes it only after it has answered.
func (w *workload) awaitLogLine(want logLine) {
	t := w.team.t
	t.Helper()
	require.NoError(t, w.Await(t.Context(), func() error {
		for text := range strings.Lines(w.Log()) {
			var line logLine
			if json.Unmarshal([]byte(text), &line) == nil && line == want {
				return nil
			}
		}
		return fmt.Errorf("no line has %+v", want)
	}))
}

// awaitRefetchDelay waits until the proxy may fetch the keys again. Before that it refuses a new key.
func (w *workload) awaitRefetchDelay() {
	const refetchDelaySeconds = 5
	t := w.team.t
	t.Helper()
	require.NoError(t, w.Await(t.Context(), func() error {
		text, err := w.Status()
		if err != nil {
			return err
		}
		var status struct{ KeysAgeSeconds int }
		if err := json.Unmarshal([]byte(text), &status); err != nil {
			return err
		}
		if status.KeysAgeSeconds < refetchDelaySeconds {
			return fmt.Errorf("its keys are %d s old", status.KeysAgeSeconds)
		}
		return nil
	}))
}

// routeFaults returns what the proxy's status says of the routes that get no token.
func (w *workload) routeFaults() string {
	t := w.team.t
	t.Helper()
	text, err := w.Status()
	require.NoError(t, err)
	var status proxyconfig.Status
	require.NoError(t, json.Unmarshal([]byte(text), &status))
	var faults []string
	for _, route := range status.Outbound.Failing {
		faults = append(faults, route.Error)
	}
	return strings.Join(faults, "\n")
}

// listTools runs the stock MCP client, and returns the names that it printed.
func (tm *team) listTools(login credentials) []string {
	tm.t.Helper()
	command, err := tm.language.MCPClient(publicToolURL, login.id, login.secret)
	require.NoError(tm.t, err)
	output := command.Run(tm.t.Context())
	require.NoError(tm.t, output.Err)
	return strings.Fields(output.Stdout)
}
