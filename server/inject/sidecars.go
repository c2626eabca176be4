package inject

import (
	_ "embed"
	"fmt"
	"iter"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// sidecarID names one of the AuthBridge containers, in start order.
type sidecarID int

const notOurs sidecarID = -1

const (
	spiffeHelper sidecarID = iota
	clientRegistration
	proxyInit
	envoyProxy
	authbridge
	sidecarCount
)

var sidecarNames = [sidecarCount]string{"spiffe-helper", "kagenti-client-registration", "proxy-init", "envoy-proxy", "authbridge"}

func sidecarIDs() iter.Seq[sidecarID] {
	return func(yield func(sidecarID) bool) {
		for id := range sidecarCount {
			if !yield(id) {
				return
			}
		}
	}
}

// sidecar is one row of the AuthBridge contract, filled in for a plan.
type sidecar struct {
	wanted  bool
	command []string
	env     []corev1.EnvVar
	mounts  []corev1.VolumeMount
	ports   []corev1.ContainerPort
	started *corev1.Probe
	uid     *int64
}

const (
	extProcPort      = 9090
	spiffeHelperUID  = 1001
	registrationUID  = 1000
	sharedPath       = "/shared"
	clientIDFile     = sharedPath + "/client-id.txt"
	clientSecretFile = sharedPath + "/client-secret.txt"
	registeredMarker = "/tmp/kagenti-client-registered"
)

//go:embed register.sh
var registerScript string

// sidecars is the contract with the AuthBridge images.
func (in *Injector) sidecars(p plan) [sidecarCount]sidecar {
	proxy := &in.config.Proxy
	proxyEnv := slices.Concat(
		fromConfigMap(required, "ISSUER"),
		fromConfigMap(optional, "KEYCLOAK_URL", "KEYCLOAK_REALM", "TOKEN_URL", "TARGET_AUDIENCE",
			"TARGET_SCOPES", "DEFAULT_OUTBOUND_POLICY", "EXPECTED_AUDIENCE"),
		env("CLIENT_ID_FILE", clientIDFile, "CLIENT_SECRET_FILE", clientSecretFile,
			"ROUTES_CONFIG_PATH", "/etc/authproxy/routes.yaml", "BYPASS_INBOUND_PATHS", p.bypassPaths),
	)
	identityEnv := env("SPIRE_ENABLED", strconv.FormatBool(p.spire), "CLIENT_NAME", p.clientName)
	registrationEnv := slices.Concat(
		env("SECRET_FILE_PATH", clientSecretFile),
		fromConfigMap(required, "KEYCLOAK_REALM"),
		fromConfigMap(optional, "KEYCLOAK_URL", "PLATFORM_CLIENT_IDS", "CLIENT_AUTH_TYPE", "SPIFFE_IDP_ALIAS"),
		fromAdminSecret("KEYCLOAK_ADMIN_USERNAME", "KEYCLOAK_ADMIN_PASSWORD"),
	)
	// Envoy listens after 2 s; ext-proc only once it has credentials, or after 60 s.
	proxyStarted := startupProbe(180, "bash", "-c",
		fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d 4<>/dev/tcp/127.0.0.1/%d", proxy.Port, extProcPort))
	// OpenShift assigns UIDs, so the helpers name their image's own only when they must.
	helperUID := func(uid int64) *int64 {
		if p.namesUID {
			return &uid
		}
		return nil
	}

	return [sidecarCount]sidecar{
		spiffeHelper: {
			wanted:  p.spire && !p.combined,
			command: []string{"/spiffe-helper", "-config=/etc/spiffe-helper/helper.conf", "run"},
			mounts:  writable(helperConfig, spireSocket, svidOutput, sharedData),
			uid:     helperUID(spiffeHelperUID),
		},
		clientRegistration: {
			wanted:  p.registration && !p.combined,
			command: []string{"sh", "-c", registerScript},
			env: slices.Concat(identityEnv, registrationEnv,
				env("SVID_FILE", "/opt/jwt_svid.token", "CLIENT_ID_FILE", clientIDFile, "REGISTERED_FILE", registeredMarker)),
			mounts: slices.Concat(writable(sharedData), when(p.spire, writable(svidOutput))),
			// The proxy reads its credentials once, so it must not start before they exist.
			started: startupProbe(600, "sh", "-c", "test -e "+registeredMarker),
			uid:     helperUID(registrationUID),
		},
		proxyInit: {
			wanted: p.proxy,
			env: append(env(
				"PROXY_PORT", strconv.Itoa(int(proxy.Port)), "INBOUND_PROXY_PORT", strconv.Itoa(int(proxy.InboundProxyPort)),
				"PROXY_UID", strconv.FormatInt(proxy.UID, 10), "IPTABLES_CMD", proxy.IptablesCmd,
				"OUTBOUND_PORTS_EXCLUDE", p.outboundExclude, "INBOUND_PORTS_EXCLUDE", p.inboundExclude),
				corev1.EnvVar{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}}),
		},
		envoyProxy: {
			wanted: p.proxy && !p.combined,
			env:    proxyEnv, // no SPIRE_ENABLED: it would change how the proxy authenticates
			mounts: slices.Concat(readOnly(envoyConfig, proxyRoutes),
				// A subPath file cannot be created under a read-only mount.
				mounts(!p.operatorCredentials, sharedData), when(p.spire, readOnly(svidOutput))),
			ports: proxy.ports(), started: proxyStarted, uid: &proxy.UID,
		},
		authbridge: {
			wanted: p.combined,
			env: slices.Concat(proxyEnv, identityEnv, env("CLIENT_REGISTRATION_ENABLED", strconv.FormatBool(p.registration)),
				when(p.registration, registrationEnv)),
			mounts: slices.Concat(readOnly(envoyConfig, proxyRoutes), writable(sharedData),
				when(p.spire, writable(svidOutput, helperConfig, spireSocket))),
			ports: proxy.ports(), started: proxyStarted, uid: &proxy.UID,
		},
	}
}

func (p *proxyConfig) ports() []corev1.ContainerPort {
	return []corev1.ContainerPort{
		{Name: "envoy-outbound", ContainerPort: p.Port, Protocol: corev1.ProtocolTCP},
		{Name: "envoy-inbound", ContainerPort: p.InboundProxyPort, Protocol: corev1.ProtocolTCP},
		{Name: "envoy-admin", ContainerPort: p.AdminPort, Protocol: corev1.ProtocolTCP},
		{Name: "ext-proc", ContainerPort: extProcPort, Protocol: corev1.ProtocolTCP},
	}
}

// telltaleVolumes are what each sidecar mounts under every mix of switches,
// here and in the earlier webhook.
var telltaleVolumes = [sidecarCount][]podVolume{
	spiffeHelper:       {helperConfig, svidOutput, sharedData},
	clientRegistration: {sharedData},
	envoyProxy:         {envoyConfig, sharedData},
	authbridge:         {envoyConfig, sharedData},
}

// recognizeSidecars marks as ours each container that has our name and mounts our
// volumes. It reads the spec, since a marker annotation can be copied or lost.
func recognizeSidecars(d *draft) {
	var redirect *container
	for c := range d.all() {
		c.sidecar = sidecarID(slices.Index(sidecarNames[:], c.Name))
		switch {
		case c.sidecar == notOurs:
		case c.sidecar == proxyInit:
			redirect = c
		case c.runsOnce() || slices.ContainsFunc(telltaleVolumes[c.sidecar], func(v podVolume) bool { return !c.uses(v.name) }):
			c.sidecar = notOurs
		}
	}
	// proxy-init mounts nothing, so its settings or its proxy must vouch for it.
	if redirect != nil {
		vouched := redirect.Env.has("PROXY_PORT") && redirect.Env.has("PROXY_UID") ||
			d.sidecar(envoyProxy) != nil || d.sidecar(authbridge) != nil
		if !vouched || !redirect.runsOnce() {
			redirect.sidecar = notOurs
		}
	}
}
