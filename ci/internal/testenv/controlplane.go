package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// ControlPlane is etcd, kube-apiserver with RBAC, and kube-controller-manager.
// Controllers make Pods, and with no node the Pods stay Pending.
type ControlPlane struct {
	*Cluster
	Runner
	etcd, apiServer, controllers *Process
	apiServerArgs                []string
}

// ControlPlaneOptions change where and how a control plane runs.
type ControlPlaneOptions struct {
	Runner
	// Address is the API server's HOST:PORT. Empty means a free loopback port.
	Address string
	// APIServerArgs come last, and so override ours.
	APIServerArgs []string
}

// StartControlPlane returns once Pods can be created.
func StartControlPlane(ctx context.Context, options ControlPlaneOptions) (_ *ControlPlane, err error) {
	p := &ControlPlane{Runner: options.Runner}
	defer func() {
		if err != nil {
			p.Stop()
		}
	}()
	etcd, peer := "http://"+FreeAddress(), "http://"+FreeAddress()
	p.etcd, err = p.StartKubernetes("etcd", "--data-dir="+p.file("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return nil, err
	}

	if options.Address == "" {
		options.Address = FreeAddress()
	}
	host, port, _ := net.SplitHostPort(options.Address)
	if p.Cluster, err = p.writeCredentials(options.Address, host); err != nil {
		return nil, err
	}
	p.apiServerArgs = slices.Concat([]string{
		"--etcd-servers=" + etcd, "--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		// The API server dials a webhook's ClusterIP, so that must never leave this machine.
		"--service-cluster-ip-range=127.96.0.0/16", "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + p.file("apiserver.crt"), "--tls-private-key-file=" + p.file("apiserver.key"),
		"--token-auth-file=" + p.file("tokens.csv"), "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + p.file("accounts.key"), "--service-account-signing-key-file=" + p.file("accounts.key"),
		"--audit-policy-file=" + p.file("audit.yaml"), "--audit-log-path=" + p.file("audit.log"), "--audit-log-maxsize=0",
	}, options.APIServerArgs)
	if err := p.StartAPIServer(ctx); err != nil {
		return nil, err
	}

	p.controllers, err = p.StartKubernetes("kube-controller-manager", "--kubeconfig="+p.Kubeconfig, "--secure-port=0",
		"--leader-elect=false", "--service-account-private-key-file="+p.file("accounts.key"), "--root-ca-file="+p.file("apiserver.crt"),
		"--flex-volume-plugin-dir="+p.file("flex"), "--kube-api-qps=200", "--kube-api-burst=400",
		// Tests make Nodes that have no kubelet, which this controller would taint and drain.
		"--controllers=*,-nodelifecycle")
	if err != nil {
		return nil, err
	}
	return p, p.controllers.Await(ctx, func() error {
		_, err := p.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (p *ControlPlane) file(name string) string { return filepath.Join(p.Dir, name) }

func (p *ControlPlane) writeCredentials(address, host string) (*Cluster, error) {
	// 10.96.0.1 is the kubernetes Service on the local node.
	certificate, key, certErr := cert.GenerateSelfSignedCertKey(host, []net.IP{net.IPv4(10, 96, 0, 1)}, nil)
	accountsKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	token := rand.Text()
	write := func(name string, content []byte) error { return os.WriteFile(p.file(name), content, 0o600) }
	err := errors.Join(certErr, keyErr,
		write("apiserver.crt", certificate), write("apiserver.key", key), write("accounts.key", accountsKey),
		write("tokens.csv", fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token)), write("audit.yaml", []byte(auditPolicy)),
		writeKubeconfig(p.file("kubeconfig"), "https://"+address, certificate, token))
	if err != nil {
		return nil, err
	}
	return Connect(p.file("kubeconfig"), p.Dir)
}

// StartKubernetes runs one of the pinned Kubernetes programs.
func (r Runner) StartKubernetes(program string, args ...string) (*Process, error) {
	path, err := Tool{"kubernetes", program}.Path()
	if err != nil {
		return nil, err
	}
	return r.Start(program, path, args...)
}

// StartAPIServer starts the API server, also after KillAPIServer, and waits until it is ready.
func (p *ControlPlane) StartAPIServer(ctx context.Context) (err error) {
	if p.apiServer, err = p.StartKubernetes("kube-apiserver", p.apiServerArgs...); err != nil {
		return err
	}
	return p.apiServer.Await(ctx, func() error { return p.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
}

// KillAPIServer ends the API server and keeps its data.
func (p *ControlPlane) KillAPIServer() { p.apiServer.Kill() }

// Stop ends the processes. Their data is scratch, so they get no time to save it.
func (p *ControlPlane) Stop() {
	p.controllers.Kill()
	p.apiServer.Kill()
	p.etcd.Kill()
}
