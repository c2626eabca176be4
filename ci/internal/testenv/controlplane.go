package testenv

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The files in a control plane's directory.
const (
	servingCertFile       = "apiserver.crt"
	servingKeyFile        = "apiserver.key"
	serviceAccountKeyFile = "accounts.key"
	tokenAuthFile         = "tokens.csv"
	auditPolicyFile       = "audit.yaml"
	auditLogFile          = "audit.log"
	adminKubeconfigFile   = "kubeconfig"
)

// ControlPlane is etcd, kube-apiserver with RBAC, and kube-controller-manager.
// Controllers make Pods, and with no node the Pods stay Pending.
type ControlPlane struct {
	*Cluster
	Runner

	etcd              *Process
	apiServer         *Process
	controllerManager *Process
	// apiServerArgs are kept so that the API server can be started again.
	apiServerArgs []string
}

// ControlPlaneOptions change where and how a control plane runs.
type ControlPlaneOptions struct {
	Runner
	// Address is the API server's HOST:PORT. Empty means a free loopback port.
	Address string
	// APIServerArgs come last, and so override ours.
	APIServerArgs []string
}

// StartControlPlane returns once Pods can be created. If it fails, it stops what it had started.
func StartControlPlane(ctx context.Context, options ControlPlaneOptions) (*ControlPlane, error) {
	plane := &ControlPlane{Runner: options.Runner}
	if err := plane.startComponents(ctx, options); err != nil {
		plane.Stop()
		return nil, err
	}
	return plane, nil
}

func (p *ControlPlane) startComponents(ctx context.Context, options ControlPlaneOptions) error {
	etcdURL := "http://" + FreeAddress()
	if err := p.startEtcd(etcdURL); err != nil {
		return err
	}

	address := options.Address
	issuer := "https://kubernetes.default.svc"
	if address == "" {
		address = FreeAddress()
		// A proxy may call the issuer's URL, and that call must not leave this machine.
		issuer = "https://" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if err := p.writeAPIServerFiles(host, port); err != nil {
		return err
	}
	p.Cluster, err = Connect(p.file(adminKubeconfigFile), p.Dir)
	if err != nil {
		return err
	}

	p.apiServerArgs = append(p.defaultAPIServerArgs(etcdURL, host, port, issuer), options.APIServerArgs...)
	if err := p.StartAPIServer(ctx); err != nil {
		return err
	}
	return p.startControllerManager(ctx)
}

// file returns the path of a file in the control plane's directory.
func (p *ControlPlane) file(name string) string {
	return filepath.Join(p.Dir, name)
}

// startEtcd does not wait, since the API server retries until etcd answers.
func (p *ControlPlane) startEtcd(clientURL string) error {
	peerURL := "http://" + FreeAddress()
	var err error
	p.etcd, err = p.StartKubernetes("etcd",
		"--data-dir="+p.file("etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls="+clientURL,
		"--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
	)
	return err
}

// writeAPIServerFiles writes the API server's keys and configuration, and an administrator's kubeconfig.
func (p *ControlPlane) writeAPIServerFiles(host, port string) error {
	// The Pods on the node of the end-to-end tests reach the API server at this ClusterIP.
	kubernetesServiceIP := net.IPv4(10, 96, 0, 1)
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey(host, []net.IP{kubernetesServiceIP}, nil)
	if err != nil {
		return err
	}
	serviceAccountKey, err := newServiceAccountKey()
	if err != nil {
		return err
	}
	adminToken := rand.Text()

	files := map[string][]byte{
		servingCertFile:       servingCert,
		servingKeyFile:        servingKey,
		serviceAccountKeyFile: serviceAccountKey,
		tokenAuthFile:         fmt.Appendf(nil, "%s,admin,admin,system:masters\n", adminToken),
		auditPolicyFile:       []byte(auditPolicy),
	}
	for name, content := range files {
		if err := os.WriteFile(p.file(name), content, 0o600); err != nil {
			return err
		}
	}
	serverURL := "https://" + net.JoinHostPort(host, port)
	return writeKubeconfig(p.file(adminKubeconfigFile), serverURL, servingCert, adminToken)
}

// newServiceAccountKey returns an RSA key as PEM, the kind that most clusters sign with.
func newServiceAccountKey() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	return keyutil.MarshalPrivateKeyToPEM(key)
}

func (p *ControlPlane) defaultAPIServerArgs(etcdURL, host, port, issuer string) []string {
	return []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		// The API server dials a webhook's ClusterIP, so that must never leave this machine.
		"--service-cluster-ip-range=127.96.0.0/16",
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + p.file(servingCertFile),
		"--tls-private-key-file=" + p.file(servingKeyFile),
		"--token-auth-file=" + p.file(tokenAuthFile),
		"--authorization-mode=RBAC",
		"--allow-privileged",
		"--service-account-issuer=" + issuer,
		"--service-account-key-file=" + p.file(serviceAccountKeyFile),
		"--service-account-signing-key-file=" + p.file(serviceAccountKeyFile),
		"--audit-policy-file=" + p.file(auditPolicyFile),
		"--audit-log-path=" + p.file(auditLogFile),
		"--audit-log-maxsize=0",
	}
}

// StartAPIServer starts the API server, also after KillAPIServer, and waits until it is ready.
func (p *ControlPlane) StartAPIServer(ctx context.Context) error {
	var err error
	p.apiServer, err = p.StartKubernetes("kube-apiserver", p.apiServerArgs...)
	if err != nil {
		return err
	}
	return p.apiServer.Await(ctx, func() error {
		return p.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// startControllerManager returns once the controllers run.
func (p *ControlPlane) startControllerManager(ctx context.Context) error {
	var err error
	p.controllerManager, err = p.StartKubernetes("kube-controller-manager",
		"--kubeconfig="+p.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--service-account-private-key-file="+p.file(serviceAccountKeyFile),
		"--root-ca-file="+p.file(servingCertFile),
		"--flex-volume-plugin-dir="+p.file("flex"),
		"--kube-api-qps=200",
		"--kube-api-burst=400",
		// Tests make Nodes that have no kubelet, which this controller would taint and drain.
		"--controllers=*,-nodelifecycle",
	)
	if err != nil {
		return err
	}
	return p.controllerManager.Await(ctx, func() error {
		return p.checkDefaultServiceAccount(ctx, "default")
	})
}

// StartKubernetes runs one of the pinned Kubernetes programs.
func (r Runner) StartKubernetes(program string, args ...string) (*Process, error) {
	tool := Tool{Bundle: "kubernetes", Program: program}
	path, err := tool.Path()
	if err != nil {
		return nil, err
	}
	return r.Start(program, path, args...)
}

// KillAPIServer ends the API server and keeps its data.
func (p *ControlPlane) KillAPIServer() {
	p.apiServer.Kill()
}

// Stop ends the processes. Their data is temporary, so they get no time to save it.
func (p *ControlPlane) Stop() {
	p.controllerManager.Kill()
	p.apiServer.Kill()
	p.etcd.Kill()
}

// auditPolicy records what ServiceAccounts ask for, so that tests can count API calls.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`

// Call is one request that the API server received, as its audit log records it.
type Call struct {
	Verb       string
	RequestURI string
	User       struct{ Username string }
	ObjectRef  struct{ Resource, Subresource, Namespace, Name string }
}

// CallsBy returns the requests of one ServiceAccount so far.
func (p *ControlPlane) CallsBy(namespace, account string) ([]Call, error) {
	auditLog, err := os.ReadFile(p.file(auditLogFile))
	if err != nil {
		return nil, err
	}
	return parseAuditLog(auditLog, "system:serviceaccount:"+namespace+":"+account)
}

// parseAuditLog returns the requests of one user.
func parseAuditLog(auditLog []byte, username string) ([]Call, error) {
	// The API server may be in the middle of writing the last line.
	lastNewline := bytes.LastIndexByte(auditLog, '\n')
	completeLines := auditLog[:lastNewline+1]

	var calls []Call
	for line := range bytes.Lines(completeLines) {
		// Most lines belong to controllers, and searching one is much cheaper than decoding it.
		if !bytes.Contains(line, []byte(username)) {
			continue
		}
		var call Call
		if err := json.Unmarshal(line, &call); err != nil {
			return nil, err
		}
		if call.User.Username == username {
			calls = append(calls, call)
		}
	}
	return calls, nil
}
