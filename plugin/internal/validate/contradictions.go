package validate

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/schedule"
)

// checkContradictions finds values that are valid alone and cannot work together.
func (c *checker) checkContradictions() {
	c.checkCertificateSource()
	c.checkLifetimes()
	c.checkPorts()
	c.checkBudget()
	c.checkResources()
	c.checkContainer()
	if c.Webhook.Enabled && c.ReplicaCount == 0 && c.Webhook.URL == "" {
		c.add(finding.NoReplicas, finding.Error, "replicaCount", "run at least 2, or set webhook.url, or webhook.enabled: false",
			"the webhook is registered, and no server would answer it")
	}
}

func (c *checker) checkCertificateSource() {
	tls, manager := &c.TLS, &c.CertManager
	switch {
	case manager.Enabled && tls.ExistingSecret != "":
		c.add(finding.CertificateConflict, finding.Error, "tls.existingSecret", "remove it, or set certManager.enabled to false",
			"it and certManager.enabled are two certificate sources")
	case tls.CABundle != "" && tls.ExistingSecret == "":
		c.add(finding.CertificateConflict, finding.Error, "tls.caBundle", "remove it, or set tls.existingSecret",
			"without tls.existingSecret, the certificate source writes caBundle itself")
	case tls.ExistingSecret != "" && tls.CABundle == "" && len(c.Webhook.Annotations) == 0 && c.Webhook.URL == "":
		c.add(finding.CertificateIncomplete, finding.Warning, "tls.existingSecret", "set tls.caBundle, or an annotation in webhook.annotations that has it injected",
			"nothing in these values tells the API server which CA to trust")
	}
	if manager.Enabled && !manager.Issuer.Create && manager.Issuer.Name == "" {
		c.add(finding.CertificateIncomplete, finding.Error, "certManager.issuer.create", "set certManager.issuer.name", "it is false, and no issuer is named")
	}
	for key, text := range map[string]string{"tls.caBundle": tls.CABundle, "tls.clientCA": tls.ClientCA} {
		bundle, _ := webhooks.DecodeBundle(text)
		if _, err := cert.ParseCertsPEM(bundle); err != nil && text != "" {
			c.add(finding.BundleInvalid, finding.Error, key, "pass the CA with --set-file "+key+"=ca.crt", "it holds no certificate, as PEM or as base64 of PEM")
		}
	}
}

func (c *checker) checkLifetimes() {
	duration := func(key, text string) time.Duration {
		d, err := time.ParseDuration(text)
		if err != nil && text != "" {
			c.add(finding.InvalidValue, finding.Error, key, "write it like 8760h", "%v", err)
		}
		return d
	}
	lifetimes := schedule.Schedule{
		CALifetime:   duration("tls.caLifetime", c.TLS.CALifetime),
		LeafLifetime: duration("tls.leafLifetime", c.TLS.LeafLifetime),
		Overlap:      duration("tls.caOverlap", c.TLS.CAOverlap),
	}
	switch err := lifetimes.Validate(); {
	case c.TLS.ExistingSecret != "":
	case c.CertManager.Enabled && min(lifetimes.CALifetime, lifetimes.LeafLifetime) < time.Hour:
		c.add(finding.InvalidConfig, finding.Error, "tls", "use lifetimes of 1h or more", "cert-manager issues no certificate shorter than an hour")
	case !c.CertManager.Enabled && err != nil:
		c.add(finding.InvalidConfig, finding.Error, "tls", "correct it; the server would not start", "%v", err)
	}
}

// nodePorts are taken on every node.
var nodePorts = map[int]string{10248: "the kubelet", 10250: "the kubelet", 10249: "kube-proxy", 10256: "kube-proxy"}

func (c *checker) checkPorts() {
	taken := map[int]string{}
	claim := func(key string, port int) {
		if other, clash := taken[port]; clash && port != 0 {
			c.add(finding.PortClash, finding.Error, key, "give each its own", "%s is also %d", other, port)
		}
		if owner, clash := nodePorts[port]; clash && c.HostNetwork {
			c.add(finding.HostPortClash, finding.Error, key, "choose a port that is free on the nodes, such as 10260", "with hostNetwork, port %d belongs to %s", port, owner)
		}
		taken[port] = key
	}
	claim("healthPort", c.HealthPort)
	claim("webhook.port", c.Webhook.Port)
	if c.Metrics.Enabled {
		claim("metrics.port", c.Metrics.Port)
	}
}

func (c *checker) checkBudget() {
	budget := &c.PodDisruptionBudget
	if !budget.Enabled || c.ReplicaCount == 0 {
		return
	}
	// Kubernetes rounds both percentages up. The schema has checked their form.
	key, evictable := "podDisruptionBudget.maxUnavailable", 1
	if budget.MinAvailable != nil {
		kept, _ := intstr.GetScaledValueFromIntOrPercent(budget.MinAvailable, c.ReplicaCount, true)
		key, evictable = "podDisruptionBudget.minAvailable", c.ReplicaCount-kept
	} else if budget.MaxUnavailable != nil {
		evictable, _ = intstr.GetScaledValueFromIntOrPercent(budget.MaxUnavailable, c.ReplicaCount, true)
	}
	if evictable < 1 {
		c.add(finding.BudgetBlocksDrains, finding.Error, key, "use maxUnavailable: 1 alone, or add replicas",
			"with replicaCount %d no server may ever be evicted, so node drains hang", c.ReplicaCount)
	}
}

func (c *checker) checkResources() {
	var requests, limits corev1.ResourceList
	// Either may be absent. The schema has checked the quantities.
	_, _ = json.Unmarshal(c.Resources.Requests, &requests), json.Unmarshal(c.Resources.Limits, &limits)
	for key, memory := range map[string]*resource.Quantity{"resources.requests.memory": requests.Memory(), "resources.limits.memory": limits.Memory()} {
		if strings.HasSuffix(memory.String(), "m") {
			c.add(finding.InvalidValue, finding.Error, key, "write megabytes as M or Mi", "m means thousandths of a byte")
			delete(limits, corev1.ResourceMemory)
		}
	}
	for name, request := range requests {
		if limit := limits[name]; !limit.IsZero() && request.Cmp(limit) > 0 {
			c.add(finding.InvalidValue, finding.Error, "resources.requests."+string(name), "lower it, or raise the limit", "%s is above the limit of %s", &request, &limit)
		}
	}
}

// checkContainer finds what Helm's merge makes of values that were meant to replace the defaults.
func (c *checker) checkContainer() {
	for key, probe := range map[string]struct{ Exec, GRPC, HTTPGet, TCPSocket *struct{} }{"livenessProbe": c.LivenessProbe, "readinessProbe": c.ReadinessProbe} {
		if probe.HTTPGet != nil && cmp.Or(probe.Exec, probe.GRPC, probe.TCPSocket) != nil {
			c.add(finding.InvalidValue, finding.Error, key, "set its httpGet to null", "it is merged with the default httpGet, and a probe has one handler")
		}
	}
	pod, container := &c.PodSecurityContext, &c.SecurityContext
	if cmp.Or(string(container.RunAsUser), string(pod.RunAsUser)) == "0" && cmp.Or(string(container.RunAsNonRoot), string(pod.RunAsNonRoot)) == "true" {
		key := "podSecurityContext.runAsUser"
		if container.RunAsUser != nil {
			key = "securityContext.runAsUser"
		}
		c.add(finding.InvalidValue, finding.Error, key, "remove it; the server needs no root", "with runAsNonRoot, the kubelet will not start a container as root")
	}
}
