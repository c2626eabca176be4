package testenv

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

// Proxy is bin/kagenti-proxy, run as a kubelet would run the proxy's container of an injected Pod.
// No redirect leads to it, so callers use its own address.
type Proxy struct {
	*Process
	*container
	Address       string
	HealthAddress string
	// OutboundAddress is the app's HTTP_PROXY. It is empty in a Pod whose calls do not go through the proxy.
	OutboundAddress string
	// outboundInPod is the same address in the Pod.
	outboundInPod string
}

// StartProxy runs the proxy of a stored Pod in front of the app at a loopback HOST:PORT, and does not wait for it.
// The proxy calls the Pod's issuer, so that must be on loopback too.
func (p *ControlPlane) StartProxy(ctx context.Context, pod *corev1.Pod, appAddress string) (*Proxy, error) {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	index := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == names.ProxyContainer })
	if index < 0 || !slices.Equal(containers[index].Command, []string{config.Program}) {
		return nil, fmt.Errorf("no container of Pod %s runs %s", pod.Name, config.Program)
	}
	c, err := p.newContainer(ctx, *pod, containers[index])
	if err != nil {
		return nil, err
	}
	proxy := &Proxy{container: c, Address: FreeAddress(), HealthAddress: FreeAddress()}
	c.env[config.Variable], err = proxy.localConfig()
	if err != nil {
		return nil, err
	}
	c.env[config.AppVariable], err = proxy.localApp(portOf(appAddress))
	if err != nil {
		return nil, err
	}

	cmd := exec.Command(Path("bin", "kagenti-proxy"), "--bind-address", loopback)
	cmd.Env = proxy.localEnv(c.env)
	// It is never detached, since its app is a server of this process.
	proxy.Process, err = Runner{Dir: p.Dir}.startCommand(filepath.Base(c.rootDir), cmd)
	return proxy, err
}

// localConfig adapts the injected configuration to this machine.
// A Pod has its own files and ports, which here move to rootDir and to free loopback ports.
func (p *Proxy) localConfig() (string, error) {
	c, err := config.Decode(p.env[config.Variable])
	if err != nil {
		return "", fmt.Errorf("%s of Pod %s: %w", config.Variable, p.pod.Name, err)
	}
	c.InboundPort = portOf(p.Address)
	c.HealthPort = portOf(p.HealthAddress)

	files := []*string{&c.ClientIDFile}
	if cluster := c.Issuer.Cluster; cluster != nil {
		files = append(files, &cluster.TokenFile, &cluster.CAFile)
	}
	if o := c.Outbound; o != nil {
		p.outboundInPod = podnet.Join(loopback, o.Port)
		p.OutboundAddress = FreeAddress()
		o.Port = portOf(p.OutboundAddress)
		files = append(files, &o.RoutesFile, &o.AssertionFile, &o.ClientSecretFile)
		for _, routes := range [][]config.Route{o.Routes, o.DefaultRoutes} {
			for i := range routes {
				files = append(files, &routes[i].TokenFile)
			}
		}
	}
	for _, file := range files {
		if *file != "" {
			*file = p.File(*file)
		}
	}
	return c.Encode(), nil
}

// localApp moves the app's first port, with its probes. It drops the other ports, which on this machine are not the app's.
func (p *Proxy) localApp(port int32) (string, error) {
	app, err := config.DecodeApp(p.env[config.AppVariable])
	if err != nil {
		return "", fmt.Errorf("%s of Pod %s: %w", config.AppVariable, p.pod.Name, err)
	}
	local := config.App{Ports: []int32{port}, Probes: map[string]config.Call{}}
	for path, probe := range app.Probes {
		if slices.Index(app.Ports, probe.Port) == 0 {
			probe.Port = port
			local.Probes[path] = probe
		}
	}
	return local.Encode(), nil
}

// AppEnv returns the variables of one of the app's containers as NAME=VALUE, with OutboundAddress as its proxy.
func (p *Proxy) AppEnv(ctx context.Context, containerName string) ([]string, error) {
	index := slices.IndexFunc(p.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == containerName })
	if index < 0 {
		return nil, fmt.Errorf("there is no container %s in Pod %s", containerName, p.pod.Name)
	}
	app := &container{cluster: p.cluster, pod: p.pod, spec: p.pod.Spec.Containers[index]}
	env, err := app.resolveEnv(ctx)
	return p.localEnv(env), err
}

func (p *Proxy) localEnv(env environment) []string {
	var local []string
	for name, value := range env {
		local = append(local, name+"="+strings.ReplaceAll(value, p.outboundInPod, p.OutboundAddress))
	}
	return local
}

func portOf(address string) int32 {
	return int32(netip.MustParseAddrPort(address).Port())
}

// Ready runs the container's readiness probe once.
func (p *Proxy) Ready() error {
	return p.checkReadiness(p.HealthAddress)
}

// AwaitReady waits for the readiness probe to pass.
func (p *Proxy) AwaitReady(ctx context.Context) error {
	return p.Await(ctx, p.Ready)
}

// CheckLiveness runs the liveness probe of one of the app's containers on the health port, and returns the answer.
func (p *Proxy) CheckLiveness(container string) (string, error) {
	for _, c := range p.pod.Spec.Containers {
		if c.Name == container && c.LivenessProbe != nil && c.LivenessProbe.HTTPGet != nil {
			return httpGet("http://" + p.HealthAddress + c.LivenessProbe.HTTPGet.Path)
		}
	}
	return "", fmt.Errorf("container %s of Pod %s has no HTTP liveness probe", container, p.pod.Name)
}

// Status returns the JSON of /status.
func (p *Proxy) Status() (string, error) {
	return httpGet("http://" + p.HealthAddress + config.StatusPath)
}

// Answer is the response to a call through the proxy.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	// Reason is why the proxy refused the call. It is empty if the app answered.
	Reason string
}

// Call sends a request without a body. An empty token sends no Authorization header.
func (p *Proxy) Call(ctx context.Context, method, path, token string) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.Address+path, nil)
	if err != nil {
		return Answer{}, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	var refusal struct{ Reason string }
	_ = json.Unmarshal(body, &refusal) // The app's answer need not be JSON.
	return Answer{Status: response.StatusCode, Header: response.Header, Body: string(body), Reason: refusal.Reason}, err
}
