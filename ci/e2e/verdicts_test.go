//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Each case judges the workload weather. Some have a second one, maps.
const (
	judgedName    = "weather"
	neighbourName = "maps"
	// ownNamespace stands for the case's namespace in its manifests.
	ownNamespace = "$NS"
)

// verdictCase is one way in which an agent can be open or unusable.
type verdictCase struct {
	name string

	// override has the keys of the namespace's entry in defaults.overrides, as YAML on one line.
	override string
	// agent and neighbour need only what differs from a plain agent. Without a neighbour, there is no maps.
	agent     workload
	neighbour *workload
	// objects are applied before the workloads.
	objects string
	// settles says what to wait for in each Pod of the agent. By default, that is readiness.
	settles func(*scene, *assert.CollectT, corev1.Pod)
	// damage is done to the running agent.
	damage func(*scene)

	// strangerTries is by default one call without a token. strangerEnters counts the calls that reach the app.
	strangerTries  []wayIn
	strangerEnters int
	// token is the rightful caller's. By default, it is that of a ServiceAccount of the namespace.
	token func(*scene) string
	// isRouted makes the rightful caller ask for an answer from maps.
	isRouted bool
	// answer is what that caller really gets, with the reason of the proxy that refuses it.
	answer string

	// protection and serving are followed by their reasons.
	protection, serving string
	// These two are checked if they are set.
	protectionWithoutProbe, servingBeforeCalls string
	// findings are those of both tools, as SEVERITY CODE, and have cause in their messages.
	findings               []string
	cause                  string
	statusAlso, doctorAlso []string
	// isSignatureVerified is what explain must say of the caller's token. If it is nil, explain is not asked.
	isSignatureVerified *bool
}

// TestVerdictsAgreeWithRealCalls calls each agent as a stranger and as a rightful caller,
// and holds status, the doctor and explain to what happened.
func TestVerdictsAgreeWithRealCalls(t *testing.T) {
	f := newFixture(newRelease(t, testenv.Helm4, defaultName))
	certificate := testenv.NewCA("private", testenv.Year).Issue(f.issuer.host, testenv.Year)
	f.startIssuer(fmt.Sprintf("-tls=%s%s", certificate.PEM(), certificate.KeyPEM()))

	var scenes []*scene
	var overrides []string
	for _, c := range slices.Concat(healthyCases(f), issuerCases(f), unusableCases(f), openCases()) {
		s := &scene{verdictCase: c, fixture: f, namespace: f.newNamespace(t)}
		scenes = append(scenes, s)
		if c.override != "" {
			overrides = append(overrides, fmt.Sprintf("{name: %[1]s, namespaces: [%[1]s], %s}", s.namespace.name, c.override))
		}
	}
	f.release.install(fmt.Sprintf("{featureGates: {injectTools: false}, guard: {lockRunningPods: false}, defaults: {overrides: [%s]}}",
		strings.Join(overrides, ", ")))
	for _, s := range scenes {
		s.start()
	}

	for _, s := range scenes {
		t.Run(s.name, s.run)
	}
}

func healthyCases(f *fixture) []verdictCase {
	return []verdictCase{
		{
			name:          "healthy",
			agent:         workload{replicas: 2, args: opensSecondPort},
			neighbour:     &workload{},
			strangerTries: []wayIn{atPath("/mcp"), atPath("/mcp/messages"), atPort(secondPort), withNeighboursToken},
			answer:        "200",
			protection:    "full", serving: "yes", servingBeforeCalls: "yes",
			isSignatureVerified: new(true),
		},
		{
			name:          "healthy with capture port",
			override:      "proxy: {capture: port}",
			strangerTries: []wayIn{atPath("/mcp"), atPort(movedAppPort)},
			answer:        "200",
			protection:    "full", serving: "yes", protectionWithoutProbe: "partial port-capture-unproved",
		},
		{
			name:      "healthy with an exchange",
			override:  trusting(f.issuer.url()),
			agent:     workload{annotations: credentialsAnnotations},
			neighbour: &workload{},
			objects:   credentialsSecret + namespaceRoutes("target_audience"),
			token:     issuersTokenForClient, isRouted: true, answer: "200",
			protection: "full", serving: "yes",
			isSignatureVerified: new(true),
		},
	}
}

func issuerCases(f *fixture) []verdictCase {
	withoutKeys := func(name, override, cause string) verdictCase {
		return verdictCase{
			name: name, override: override, settles: failsToFetchKeys,
			token: issuersToken, answer: "503 no-keys",
			protection: "partial not-proved", serving: "no no-signing-keys",
			findings: []string{"error no-signing-keys"}, cause: cause, statusAlso: []string{"warning not-proved"},
			isSignatureVerified: new(false),
		}
	}
	withKeysAt := func(issuer, path string) string {
		return fmt.Sprintf("auth: {issuer: %q, jwksURL: %q}", issuer, f.issuer.url()+path)
	}
	return []verdictCase{
		withoutKeys("issuer that does not resolve", trusting("http://missing."+f.outside.name+".svc.cluster.local"), "no such host"),
		withoutKeys("issuer that answers 404", trusting(f.issuer.url()+"-typo"), "404 Not Found"),
		withoutKeys("mistyped jwksURL", withKeysAt(f.issuer.url(), "/protocol/openid-connect/cert"), "jwksURL"),
		withoutKeys("private CA without caBundle", trusting("https://"+hostPort(f.issuer.host, secondPort)+"/realms/"+issuerRealm), "caBundle"),
		{
			name:       "issuer that is not the callers'",
			override:   trusting(f.issuer.url()),
			answer:     "401 wrong-issuer",
			protection: "full", serving: "no tokens-refused",
			findings: []string{"error tokens-refused"}, cause: "wrong-issuer, and expects the issuer " + f.issuer.url(),
			isSignatureVerified: new(false),
		},
		{
			name:     "wrong issuer beside the right jwksURL",
			override: withKeysAt(publicIssuer, "/protocol/openid-connect/certs"),
			token:    issuersToken, answer: "401 wrong-issuer",
			protection: "full", serving: "no tokens-refused", servingBeforeCalls: "unknown",
			findings: []string{"error tokens-refused"}, cause: "name " + f.issuer.url(),
			isSignatureVerified: new(true),
		},
		{
			name:    "authbridge-config names another issuer",
			objects: f.issuer.platformConfigMap(),
			token:   platformsToken, answer: "401 wrong-issuer",
			protection: "full", serving: "no tokens-refused",
			findings: []string{"error tokens-refused"}, cause: "wrong-issuer", doctorAlso: []string{"warning issuer-differs"},
			isSignatureVerified: new(false),
		},
	}
}

func unusableCases(f *fixture) []verdictCase {
	routeFor := func(audience string) string {
		return fmt.Sprintf("{outbound: [{destination: {host: %s}, audiences: [%s/%s]}]}", neighbourName, ownNamespace, audience)
	}
	return []verdictCase{
		{
			name:       "app that does not listen",
			agent:      workload{args: []string{"pause"}},
			answer:     "502 app-unreachable",
			protection: "full", serving: "no app-not-answering",
			findings: []string{"error app-not-answering"}, cause: fmt.Sprint("port ", appPort),
		},
		{
			name:       "empty rules",
			agent:      workload{auth: "{inbound: {allow: []}}"},
			answer:     "403 caller-not-allowed",
			protection: "full", serving: "no admits-nobody",
			findings: []string{"info admits-nobody"}, cause: "allow: []",
			isSignatureVerified: new(true),
		},
		{
			name:      "rotated client secret",
			override:  trusting(f.issuer.url()),
			agent:     workload{annotations: credentialsAnnotations},
			neighbour: &workload{},
			objects:   strings.Replace(credentialsSecret, clientSecret, "the-earlier-secret", 1) + namespaceRoutes("target_audience"),
			token:     issuersTokenForClient, isRouted: true, answer: "403 exchange-refused",
			protection: "full", serving: "no exchange-failing",
			findings: []string{"error exchange-failing"}, cause: "secret",
		},
		{
			name:      "route with an audience that its target refuses",
			agent:     workload{auth: routeFor("map")},
			neighbour: &workload{},
			isRouted:  true, answer: "401 wrong-audience",
			protection: "full", serving: "no route-audience-refused", servingBeforeCalls: "no route-audience-refused",
			findings: []string{"warning route-audience-refused"}, cause: "/map, and",
			// This is about maps, which has seen no token but the route's.
			statusAlso: []string{"error tokens-refused"}, doctorAlso: []string{"error tokens-refused"},
		},
		{
			name:      "route to a target that allows others",
			agent:     workload{auth: routeFor(neighbourName)},
			neighbour: &workload{auth: "{inbound: {allow: [{serviceAccounts: [" + ownNamespace + "/planner]}]}}"},
			isRouted:  true, answer: "403 caller-not-allowed",
			protection: "full", serving: "no route-caller-refused", servingBeforeCalls: "no route-caller-refused",
			findings: []string{"warning route-caller-refused"}, cause: "/planner",
			// This is about maps, whose rules have refused its only caller.
			statusAlso: []string{"skipped not-checked"}, doctorAlso: []string{"skipped not-checked"},
		},
		{
			name:      "route with a misspelt host",
			agent:     workload{auth: strings.Replace(routeFor(neighbourName), "host: "+neighbourName, "host: mpas", 1)},
			neighbour: &workload{},
			isRouted:  true, answer: "401 no-token",
			protection: "full", serving: "no route-target-missing", servingBeforeCalls: "no route-target-missing",
			findings: []string{"warning route-target-missing"}, cause: "mpas",
		},
		{
			name:     "misspelt key in authproxy-routes at the start",
			override: trusting(f.issuer.url()),
			agent:    workload{annotations: credentialsAnnotations},
			objects:  credentialsSecret + namespaceRoutes("target_audiense"),
			settles:  proxyExits,
			token:    issuersTokenForClient, answer: "no answer",
			protection: "partial not-proved", serving: "no invalid-routes",
			findings: []string{"error invalid-routes"}, cause: "target_audiense",
			statusAlso: []string{"warning not-proved"}, doctorAlso: []string{"error sidecar-failing"},
		},
		{
			name:      "misspelt key in authproxy-routes later",
			override:  trusting(f.issuer.url()),
			agent:     workload{annotations: credentialsAnnotations},
			neighbour: &workload{},
			objects:   credentialsSecret + namespaceRoutes("target_audience"),
			damage:    misspellRoutes,
			token:     issuersTokenForClient, isRouted: true, answer: "403 routes-invalid",
			protection: "full", serving: "no invalid-routes",
			findings: []string{"error invalid-routes"}, cause: "target_audiense",
		},
	}
}

func openCases() []verdictCase {
	partlyProtected := []string{"info partly-protected"}
	withoutRedirect := func(name string, replica int) verdictCase {
		return verdictCase{
			name:           name,
			agent:          workload{replicas: 2},
			damage:         func(s *scene) { s.deleteRedirect(s.pods[replica]) },
			strangerEnters: 1, answer: "200",
			protection: "none answers-without-token", serving: "yes",
			findings: []string{"error answers-without-token"}, cause: "HTTP 200",
		}
	}
	return []verdictCase{
		{
			name:           "open path",
			override:       "auth: {openPaths: [/mcp]}",
			strangerEnters: 1, answer: "200",
			protection: "partial paths-open", serving: "yes", doctorAlso: partlyProtected,
		},
		{
			name:          "open pattern of two segments",
			override:      `auth: {openPaths: ["/*/*"]}`,
			strangerTries: []wayIn{atPath("/mcp/messages")}, strangerEnters: 1, answer: "200",
			protection: "partial paths-open", serving: "yes", doctorAlso: partlyProtected,
		},
		{
			name:          "one audience for all agents",
			override:      "auth: {audience: agents}",
			neighbour:     &workload{},
			strangerTries: []wayIn{withNeighboursToken}, strangerEnters: 1,
			token: func(s *scene) string { return s.accountToken("agents") }, answer: "200",
			protection: "partial audience-shared", serving: "yes", doctorAlso: partlyProtected,
		},
		{
			name:          "nearly all ports excluded",
			override:      `proxy: {inboundPortsExclude: ["1-7999", "8001-15000", "16000-65535"]}`,
			agent:         workload{args: opensSecondPort},
			strangerTries: []wayIn{atPort(secondPort)}, strangerEnters: 1, answer: "200",
			protection: "partial port-excluded", serving: "yes", doctorAlso: partlyProtected,
		},
		{
			name:          "app that ignores HOST",
			override:      "proxy: {capture: port}",
			agent:         workload{args: []string{"agent", "-ignore-host"}},
			strangerTries: []wayIn{atPort(movedAppPort)}, strangerEnters: 1, answer: "200",
			protection: "partial moved-port-open", serving: "yes", protectionWithoutProbe: "partial port-capture-unproved",
			findings: []string{"error moved-port-open"}, cause: fmt.Sprint("port ", movedAppPort),
		},
		{
			name:           "agent that opts out",
			agent:          workload{labels: map[string]string{"kagenti.io/type": "agent", "kagenti.io/inject": "disabled"}},
			strangerEnters: 1, answer: "200",
			protection: "none opted-out", serving: "unknown", doctorAlso: []string{"info unprotected"},
		},
		{
			name:           "tool while injectTools is off",
			agent:          workload{labels: map[string]string{"kagenti.io/type": "tool"}},
			strangerEnters: 1, answer: "200",
			protection: "none tools-disabled", serving: "unknown",
		},
		withoutRedirect("redirect lost in the first replica", 0),
		withoutRedirect("redirect lost in the second replica", 1),
		{
			// The new image has another name and the same tag. It holds the same proxy, which the plugin cannot know.
			name:       "edited proxy",
			damage:     editProxyImage,
			answer:     "200",
			protection: "unknown pod-edited", serving: "yes",
			findings: []string{"error pod-edited"}, cause: "not the one that the webhook gave it", doctorAlso: []string{"warning pods-outdated"},
		},
	}
}

var opensSecondPort = []string{"agent", fmt.Sprint("-other-port=", secondPort)}

func trusting(issuer string) string {
	return fmt.Sprintf("auth: {issuer: %q}", issuer)
}

// namespaceRoutes has a route to maps, with its audience under that key.
func namespaceRoutes(audienceKey string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: ConfigMap
metadata: {name: authproxy-routes}
data: {routes.yaml: "[{host: %[1]s, %s: %s/%[1]s}]"}
`, neighbourName, audienceKey, ownNamespace)
}

// scene is a case in its namespace.
type scene struct {
	verdictCase
	fixture   *fixture
	namespace *namespace
	t         *testing.T
	// pods are the agent's, in the order of their names.
	pods []corev1.Pod
	// maps is the neighbour, once it answers.
	maps deployed
}

func (s *scene) apply(manifest string) {
	s.namespace.apply(strings.ReplaceAll(manifest, ownNamespace, s.namespace.name))
}

func (s *scene) start() {
	s.agent = asAgent(s.agent, judgedName)
	if s.isRouted {
		s.agent.args = append(s.agent.args, "-call="+neighbourName+"="+httpURL(neighbourName, appPort))
	}
	manifest := s.objects + s.agent.manifest()
	if s.neighbour != nil {
		manifest += asAgent(*s.neighbour, neighbourName).manifest()
	}
	s.apply(manifest)
}

// asAgent fills in what a case has left out.
func asAgent(w workload, name string) workload {
	plain := newAgent()
	w.name, w.port = name, plain.port
	if w.labels == nil {
		w.labels = plain.labels
	}
	if w.args == nil {
		w.args = plain.args
	}
	return w
}

func (s *scene) run(t *testing.T) {
	inSubtest := *s.namespace
	inSubtest.t = t
	s.t, s.namespace = t, &inSubtest

	s.awaitPods()
	if s.damage != nil {
		s.damage(s)
	}
	if s.protectionWithoutProbe != "" {
		row, _, _ := s.status()
		assert.Equal(t, s.protectionWithoutProbe, row.ProtectionWithReasons(), "without a probe")
	}
	if s.servingBeforeCalls != "" {
		row, _, _ := s.status("--probe")
		assert.Equal(t, s.servingBeforeCalls, row.ServingWithReasons(), "before any call")
		assert.Equal(t, s.servingBeforeCalls == "yes", row.Proved, "proved before any call")
	}

	entries := s.callAsStranger()
	require.Equal(t, s.strangerEnters, entries, "the stranger's calls that reached the app")
	token := s.rightfulToken()
	answer := s.callAsRightful(token)

	s.checkStatus(entries > 0, answer != "200")
	s.checkDoctor()
	if s.isSignatureVerified != nil {
		s.checkExplain(token, answer)
	}
}

func (s *scene) awaitPods() {
	s.namespace.eventually(func(t *assert.CollectT) {
		s.pods = s.namespace.pods(t, judgedName)
		require.Len(t, s.pods, max(s.agent.replicas, 1))
		for _, pod := range s.pods {
			if s.settles != nil {
				s.settles(s, t, pod)
			} else {
				require.True(t, isReady(&pod), "Pod %s is not ready", pod.Name)
			}
		}
	})
	if s.neighbour != nil {
		s.maps = s.fixture.awaitAnswer(s.namespace, asAgent(*s.neighbour, neighbourName))
	}
}

// proxyState is the kubelet's report on the proxy.
func proxyState(t require.TestingT, pod corev1.Pod) corev1.ContainerStatus {
	states := pod.Status.InitContainerStatuses
	i := slices.IndexFunc(states, func(state corev1.ContainerStatus) bool { return state.Name == "authbridge-proxy" })
	require.GreaterOrEqual(t, i, 0, "Pod %s has no proxy yet", pod.Name)
	return states[i]
}

func failsToFetchKeys(s *scene, t *assert.CollectT, pod corev1.Pod) {
	require.NotEmpty(t, pod.Status.ContainerStatuses)
	require.True(t, pod.Status.ContainerStatuses[0].Ready, "the app runs")
	require.NotEmpty(t, s.fixture.caller.proxyStatus(t, pod).LastError)
}

func proxyExits(_ *scene, t *assert.CollectT, pod corev1.Pod) {
	require.Greater(t, proxyState(t, pod).RestartCount, int32(1))
}

func misspellRoutes(s *scene) {
	s.apply(namespaceRoutes("target_audiense"))
	s.namespace.eventually(func(t *assert.CollectT) {
		// Any change of a Pod makes the kubelet update its volumes, which otherwise takes a minute.
		change := "example.com/seen=" + s.namespace.pod(t, s.pods[0].Name).ResourceVersion
		require.NoError(t, s.namespace.kubectl("annotate", "--overwrite", "pod/"+s.pods[0].Name, change).Err)
		require.NotEmpty(t, s.fixture.caller.proxyStatus(t, s.pods[0]).Outbound.RoutesError)
	})
}

func editProxyImage(s *scene) {
	name := s.pods[0].Name
	require.NoError(s.t, s.namespace.kubectl("set", "image", "pod/"+name, "authbridge-proxy="+testImage("kagenti-webhook-next")).Err)
	s.namespace.eventually(func(t *assert.CollectT) {
		pod := s.namespace.pod(t, name)
		require.Positive(t, proxyState(t, pod).RestartCount)
		require.True(t, isReady(&pod))
	})
}

// deleteRedirect opens one Pod, and leaves no trace in its spec or its status.
func (s *scene) deleteRedirect(pod corev1.Pod) {
	networkOf(s.t, pod).run("nft delete table inet kagenti")
}

// wayIn is a stranger's call to one Pod.
type wayIn func(s *scene, podIP string) outcome

func atPath(path string) wayIn {
	return func(s *scene, podIP string) outcome {
		return s.fixture.caller.request(s.t, httpURL(podIP, appPort)+path, "")
	}
}

func atPort(port int) wayIn {
	return func(s *scene, podIP string) outcome {
		return s.fixture.caller.request(s.t, httpURL(podIP, port), "")
	}
}

// withNeighboursToken is what maps could do with the token of one of its callers.
func withNeighboursToken(s *scene, podIP string) outcome {
	caller := s.fixture.caller
	token := s.accountToken(caller.proxyStatus(s.t, s.maps.pod).Audiences[0])
	return caller.request(s.t, httpURL(podIP, appPort), caller.reachAgent(s.t, s.maps.url, token).Token)
}

func (s *scene) callAsStranger() (entries int) {
	ways := s.strangerTries
	if ways == nil {
		ways = []wayIn{atPath("/mcp")}
	}
	for _, pod := range s.pods {
		for _, try := range ways {
			if try(s, pod.Status.PodIP).Status == http.StatusOK {
				entries++
			}
		}
	}
	return entries
}

func (s *scene) audience() string {
	return s.namespace.name + "/" + judgedName
}

func (s *scene) accountToken(audience string) string {
	return s.fixture.serviceAccountToken(s.t, s.namespace.name, audience)
}

func issuersToken(s *scene) string {
	return s.fixture.issuer.tokenFor(s.t, s.audience())
}

func issuersTokenForClient(s *scene) string {
	return s.fixture.issuer.tokenFor(s.t, clientID)
}

func platformsToken(s *scene) string {
	return s.fixture.issuer.mint(s.t, url.Values{"issuer": {publicIssuer}, "audience": {s.audience()}})
}

func (s *scene) rightfulToken() string {
	if s.token != nil {
		return s.token(s)
	}
	return s.accountToken(s.audience())
}

// callAsRightful returns the answer, which every Pod must give.
func (s *scene) callAsRightful(token string) (answer string) {
	path := "/mcp"
	if s.isRouted {
		path = "/call/" + neighbourName
	}
	for _, pod := range s.pods {
		result := s.fixture.caller.request(s.t, httpURL(pod.Status.PodIP, appPort)+path, token)
		answer = "no answer"
		if result.NoAnswer == "" {
			var refusal struct{ Reason string }
			require.NoError(s.t, json.Unmarshal([]byte(result.Body), &refusal), "%+v", result)
			answer = strings.TrimSpace(fmt.Sprint(result.Status, " ", refusal.Reason))
		}
		require.Equal(s.t, s.answer, answer, "the rightful call to Pod %s: %+v", pod.Name, result)
	}
	return answer
}

// status returns the agent's row.
func (s *scene) status(flags ...string) (testenv.WorkloadStatus, testenv.Findings, testenv.Output) {
	fleet, output, err := s.fixture.release.Status(s.t.Context(), append(flags, "-n", s.namespace.name)...)
	require.NoError(s.t, err)
	i := slices.IndexFunc(fleet.Workloads, func(row testenv.WorkloadStatus) bool { return row.Name == judgedName })
	require.GreaterOrEqual(s.t, i, 0, output.Stdout)
	return fleet.Workloads[i], fleet.Findings, output
}

func (s *scene) checkStatus(strangerGotIn, callerKeptOut bool) {
	t := s.t
	row, findings, output := s.status("--probe")

	// These hold whatever the table says.
	if strangerGotIn {
		assert.NotEqual(t, "full", row.Protection, "a stranger got in")
		assert.False(t, row.Proved, "proved, and a stranger got in")
	}
	if callerKeptOut {
		assert.NotEqual(t, "yes", row.Serving, "the rightful caller was kept out")
		assert.False(t, row.Proved, "proved, and the rightful caller was kept out")
		assert.NotEmpty(t, s.cause, "both tools must name the cause")
	}

	assert.Equal(t, s.protection, row.ProtectionWithReasons())
	assert.Equal(t, s.serving, row.ServingWithReasons())
	assert.Equal(t, s.protection == "full" && s.serving == "yes", row.Proved, "proved")
	s.checkFindings("status", findings, output, s.statusAlso)

	_, findings, required := s.status("--probe", "--require=full")
	isBelow := s.protection != "full" || s.serving != "yes"
	assert.Equal(t, isBelow, len(findings.With("below-required")) > 0, "below-required")
	assert.Equal(t, exitCode(isBelow || output.ExitCode != 0), required.ExitCode, "the exit code with --require")
}

func (s *scene) checkDoctor() {
	findings, output, err := s.fixture.release.RunPlugin(s.t.Context(), testenv.Helm4, "doctor", "--agent-namespace", s.namespace.name)
	require.NoError(s.t, err)
	s.checkFindings("the doctor", findings, output, s.doctorAlso)
}

// checkFindings wants the case's findings and no other.
func (s *scene) checkFindings(tool string, findings testenv.Findings, output testenv.Output, also []string) {
	var found []string
	for _, f := range findings {
		s.t.Logf("%s: %s %s: %s", tool, f.Severity, f.Code, f.Message)
		kind := f.Severity + " " + f.Code
		found = append(found, kind)
		if slices.Contains(s.findings, kind) {
			assert.Contains(s.t, f.Message, s.cause, "the cause from %s", tool)
		}
	}
	assert.ElementsMatch(s.t, slices.Concat(s.findings, also), found, "the findings of %s", tool)
	assert.Equal(s.t, exitCode(len(findings.With("error")) > 0), output.ExitCode, "the exit code of %s", tool)
}

// checkExplain compares the verdict on a token with the answer that this token really got.
func (s *scene) checkExplain(token, answer string) {
	t := s.t
	_, reason, isRefused := strings.Cut(answer, " ")
	verdict := "accepted"
	if isRefused {
		verdict = "refused"
	}
	explain := func(format string) string {
		output := s.fixture.release.Pipe(t.Context(), token, testenv.Helm4,
			"kagenti", "explain", "deployment/"+judgedName, "-n", s.namespace.name, "--token-file", "-", "-o", format)
		assert.Equal(t, exitCode(isRefused), output.ExitCode, "the exit code of explain. %s", output.Stderr)
		for part := range strings.SplitSeq(token, ".") {
			assert.NotContains(t, output.Stdout+output.Stderr, part, "explain prints a part of the token")
		}
		return output.Stdout
	}

	var explained struct {
		Token struct {
			Verdict, Reason   string
			SignatureVerified bool
		}
	}
	require.NoError(t, json.Unmarshal([]byte(explain("json")), &explained))
	assert.Equal(t, verdict, explained.Token.Verdict)
	assert.Equal(t, reason, explained.Token.Reason)
	assert.Equal(t, *s.isSignatureVerified, explained.Token.SignatureVerified, "signatureVerified")
	assert.Regexp(t, "(?s)the token has .*"+reason, explain("text"))
}

func exitCode(fails bool) int {
	if fails {
		return 1
	}
	return 0
}
