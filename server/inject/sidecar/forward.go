package sidecar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file has the variables that send the app's calls through the proxy.

// Programs differ in which letter case of these they read, so the app gets both.
var (
	httpVariables    = []string{"HTTP_PROXY", "http_proxy"}
	httpsVariables   = []string{"HTTPS_PROXY", "https_proxy"}
	proxyVariables   = slices.Concat(httpVariables, httpsVariables)
	noProxyVariables = []string{"NO_PROXY", "no_proxy"}
)

// nodeVariable makes Node.js read them.
const nodeVariable = "NODE_USE_ENV_PROXY"

// ForwardVariables send the app's calls through the proxy. Each may replace one of the app's own.
var ForwardVariables = slices.Concat([]string{nodeVariable}, proxyVariables, noProxyVariables)

// AppVariables names every variable that the proxy's plan can give to the app.
var AppVariables = slices.Concat([]string{names.PortVariable, names.HostVariable}, ForwardVariables)

// directHosts keeps the Pod itself and the API server out of the proxy. The kubelet expands the reference.
const directHosts = "localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST)," +
	"kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local"

// ForwardProxyURL is the app's HTTP_PROXY.
func ForwardProxyURL(outboundPort int32) string {
	return "http://127.0.0.1:" + strconv.Itoa(int(outboundPort))
}

func (p *Plan) useForwardProxy() {
	if !p.isBuiltin() {
		for app := range p.pod.AppContainers() {
			p.callThroughAuthBridge(app)
		}
		return
	}

	proxy := p.pod.Container(names.ProxyContainer)
	// The kubelet starts the next container only after this hook, so that the app's first call finds the proxy.
	await := &corev1.ExecAction{Command: []string{proxyconfig.Program, proxyconfig.AwaitCommand}}
	p.pod.AddMissingPostStart(proxy, &corev1.LifecycleHandler{Exec: await})
	apps := slices.Collect(p.pod.AppContainers())
	if p.native {
		// These come last, so that the variables of the app itself win.
		apps = append(apps, p.nativeSidecarsOfApp()...)
	} else if len(apps) > 0 {
		p.pod.MoveBefore(proxy, apps[0])
	}

	p.shareEnvFrom(apps, proxy)
	for _, app := range apps {
		p.shareProxyVariables(app, proxy)
		p.callThroughBuiltin(app)
	}
}

func (p *Plan) nativeSidecarsOfApp() []*patch.Container {
	isOther := func(container *patch.Container) bool { return !container.IsInit() || container.Origin != patch.FromApp }
	return slices.DeleteFunc(slices.Collect(p.servingContainers()), isOther)
}

// callThroughBuiltin replaces the app's own variables, which the proxy applies after it has looked for a route.
func (p *Plan) callThroughBuiltin(app *patch.Container) {
	set := func(variables []string, value string) {
		for _, name := range variables {
			p.pod.SetEnv(app, corev1.EnvVar{Name: name, Value: value})
		}
	}
	losesNoProxy := slices.ContainsFunc(setAmong(app, noProxyVariables), func(name string) bool { return app.Env.Value(name) != directHosts })
	mayProxyHTTPS := len(setAmong(app, httpsVariables)) > 0 || len(app.EnvFrom) > 0

	set(httpVariables, ForwardProxyURL(p.outboundPort))
	// Otherwise HTTPS calls to the hosts in the app's NO_PROXY would go to the company's proxy.
	if losesNoProxy && mayProxyHTTPS {
		set(httpsVariables, ForwardProxyURL(p.outboundPort))
	}
	set(noProxyVariables, directHosts)
	p.pod.AddMissingEnv(app, patch.EncodeVariable(corev1.EnvVar{Name: nodeVariable, Value: "1"}))
}

// shareEnvFrom gives the proxy each source that may name the company's proxy. A webhook cannot read them.
func (p *Plan) shareEnvFrom(apps []*patch.Container, proxy *patch.Container) {
	shared := sets.New[string]()
	for _, source := range proxy.EnvFrom {
		shared.Insert(source.String())
	}
	// The last source wins, and that is to be the first container's, as with its variables.
	for _, app := range slices.Backward(apps) {
		for _, source := range app.EnvFrom {
			source.Prefix = proxyconfig.AppPrefix + source.Prefix
			if key := source.String(); !shared.Has(key) {
				shared.Insert(key)
				p.pod.AddEnvFrom(proxy, source)
			}
		}
	}
}

// reference finds $(NAME) in a value, and the $$ that escapes one.
var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// shareProxyVariables copies those that name the company's proxy, and those that they refer to, such as its password.
func (p *Plan) shareProxyVariables(app, proxy *patch.Container) {
	wanted := sets.New(proxyVariables...).Insert(noProxyVariables...)
	followReference := func(match string) string {
		name := strings.TrimSuffix(strings.TrimPrefix(match, "$("), ")")
		// The kubelet gives every container the variables of the Services.
		isService := strings.Contains(name, "_SERVICE_") && !app.Env.Has(name)
		if match == "$$" || isService {
			return match
		}
		wanted.Insert(name)
		return "$(" + proxyconfig.AppPrefix + name + ")"
	}

	// A variable can refer only to earlier ones.
	var copies []patch.EncodedVariable
	for _, variable := range slices.Backward(slices.Concat(app.Env.Own, app.Env.Added)) {
		if !wanted.Has(variable.Name) {
			continue
		}
		wanted.Delete(variable.Name)
		isOurs := variable.Value == ForwardProxyURL(p.outboundPort) || variable.Value == directHosts
		if isOurs || patch.HasUnreadSource(variable) {
			continue
		}
		variable.Name = proxyconfig.AppPrefix + variable.Name
		variable.Value = reference.ReplaceAllStringFunc(variable.Value, followReference)
		copies = append(copies, patch.EncodeVariable(variable))
	}
	slices.Reverse(copies)
	p.pod.AddMissingEnv(proxy, copies...)
}

// callThroughAuthBridge leaves out a container that names a proxy of its own, since upstream's cannot go on through that.
func (p *Plan) callThroughAuthBridge(app *patch.Container) {
	if len(setAmong(app, proxyVariables)) > 0 {
		return
	}
	noProxy := directHosts
	if own := setAmong(app, noProxyVariables); len(own) > 0 {
		// The other letter case must say the same, or it would override the container's own in some programs.
		noProxy = "$(" + own[0] + ")"
	}
	for _, name := range proxyVariables {
		p.pod.AddMissingEnv(app, patch.EncodeVariable(corev1.EnvVar{Name: name, Value: ForwardProxyURL(p.outboundPort)}))
	}
	for _, name := range noProxyVariables {
		p.pod.AddMissingEnv(app, patch.EncodeVariable(corev1.EnvVar{Name: name, Value: noProxy}))
	}
}

func (c *checker) warnAboutOwnProxySettings(container *patch.Container) {
	ownProxy := setAmong(container, proxyVariables)
	ownNoProxy := setAmong(container, noProxyVariables)
	switch {
	case c.existing.proxy != nil && len(ownProxy) == len(proxyVariables) && len(ownNoProxy) == len(noProxyVariables):
		// An earlier call set them.
	case len(ownProxy) > 0:
		c.notices.Warn(notice.Notice{
			Code: codes.OwnProxySettings,
			Cause: fmt.Sprintf("%s sets %s itself, so its calls do not go through AuthBridge and no token is exchanged",
				describe(container), ownProxy[0]),
			Fix: "remove its proxy variables, or point them at " + ForwardProxyURL(c.outboundPort),
		})
	case len(ownNoProxy) > 0:
		c.notices.Warn(notice.Notice{
			Code: codes.OwnProxySettings,
			Cause: fmt.Sprintf("%s sets %s itself, so its calls to the API server may go through the proxy",
				describe(container), ownNoProxy[0]),
			Fix: "remove that variable, or make sure that it lists " + directHosts,
		})
	}
}
