package integration

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Each manifest in this file starts with "---", so that manifests can be joined with +.

// template returns the Pod template of an agent that is labelled app=NAME. The spec is extra
// fields with commas between them. The result is in YAML's flow style, so it fits in at any indentation.
func template(name, spec string) string {
	return fmt.Sprintf(`{
      metadata: {labels: {kagenti.io/type: agent, app: %s}},
      spec: {
        containers: [{name: app, image: app, ports: [{containerPort: 8000}]}],
        %s
      }
    }`, name, spec)
}

// appsWorkload returns a Deployment, StatefulSet, DaemonSet or ReplicaSet of agents that are labelled app=APP.
func appsWorkload(kind, name, app, podSpec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %s
metadata:
  name: %s
spec: {
    selector: {matchLabels: {app: %s}},
    template: %s
  }
`, kind, name, app, template(app, podSpec))
}

// deployment returns a Deployment of agents that are labelled app=NAME.
func deployment(name, podSpec string) string {
	return appsWorkload("Deployment", name, name, podSpec)
}

// deploymentWithoutTypeLabel returns a Deployment whose Pods are neither agents nor tools.
func deploymentWithoutTypeLabel(name string) string {
	return strings.Replace(deployment(name, ""), agentLabel+",", "", 1)
}

// agentRuntime returns an AgentRuntime whose trace endpoint has its own name, so that a Pod shows which one it got.
func agentRuntime(name, apiVersion, kind, target string) string {
	return fmt.Sprintf(`---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: %[1]s
spec:
  type: agent
  targetRef:
    apiVersion: %[2]s
    kind: %[3]s
    name: %[4]s
  trace:
    endpoint: http://%[1]s
    sampling:
      rate: 1
`, name, apiVersion, kind, target)
}

// schemalessCRD returns a CRD that stores whatever it is given. It stands in for another project's.
func schemalessCRD(group, kind, plural string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[3]s.%[1]s
spec:
  group: %[1]s
  scope: Namespaced
  names:
    kind: %[2]s
    plural: %[3]s
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
`, group, kind, plural)
}

// certManagerCRDs returns stand-ins for the two kinds of cert-manager that the chart uses.
func certManagerCRDs() string {
	return schemalessCRD("cert-manager.io", "Certificate", "certificates") +
		schemalessCRD("cert-manager.io", "Issuer", "issuers")
}

// gitRepositoryCRD returns a stand-in for Flux's CRD.
func gitRepositoryCRD() string {
	return schemalessCRD("source.toolkit.fluxcd.io", "GitRepository", "gitrepositories")
}

// gitRepository returns a Flux GitRepository.
func gitRepository(name, url string) string {
	return fmt.Sprintf(`---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: %s
spec:
  url: %q
`, name, url)
}

// tlsSecret returns a Secret with a serving certificate and its key.
func tlsSecret(namespace, name string, leaf testenv.Certificate) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Secret
metadata:
  namespace: %s
  name: %s
data:
  tls.crt: %s
  tls.key: %s
`, namespace, name, encoded(leaf.PEM()), encoded(leaf.KeyPEM()))
}

// withMetadataAnnotation adds a "key: value" annotation to the first object of a manifest, which must have none.
func withMetadataAnnotation(manifest, annotation string) string {
	return strings.Replace(manifest, "\nmetadata:\n", "\nmetadata:\n  annotations:\n    "+annotation+"\n", 1)
}
