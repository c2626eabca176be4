//go:build interop

// Package interop tests the built-in proxy with real issuers, and with apps on the official A2A and MCP SDKs.
// Each proxy and app runs with what the webhook injected into its Pod.
//
// The tests share their Pods and addresses, so they run one at a time.
package interop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

var plane *testenv.ControlPlane

// The values and the Pods name these addresses, before the tests that need them listen there.
var (
	keycloakAddress     = testenv.FreeAddress()
	oidcProviderAddress = testenv.FreeAddress()
	companyProxyAddress = testenv.FreeAddress()
	ingressAddress      = testenv.FreeAddress()
	webhookAddress      = testenv.FreeAddress()

	publicToolURL = "http://" + ingressAddress + "/mcp"
)

// withAddresses puts the addresses into a file of testdata, or into an example of the manual.
var withAddresses = strings.NewReplacer(
	"$KEYCLOAK", "http://"+keycloakAddress+"/realms/"+realmName,
	"$OIDC_PROVIDER", "http://"+oidcProviderAddress,
	"$COMPANY_PROXY", companyProxyAddress,
	"$WEBHOOK", webhookAddress,
	"$TOOL_URL", publicToolURL,
	"https://weather.example.com/mcp", publicToolURL,
).Replace

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run returns only errors of the setup: the testing package takes the exit code from m.Run.
func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "kagenti-interop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	plane, err = testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: dir}})
	if err != nil {
		return err
	}
	defer plane.Stop()

	server, err := installChart(ctx)
	if err != nil {
		return err
	}
	defer server.Kill()
	if err := server.AwaitReady(ctx); err != nil {
		return err
	}
	if err := applyRuntimes(ctx); err != nil {
		return err
	}

	defer stopKeycloak()
	m.Run()
	return nil
}

func installChart(ctx context.Context) (*testenv.Server, error) {
	const release, namespace = "kagenti-webhook", "kagenti-webhook-system"
	values, err := readTestdata("values.yaml")
	if err != nil {
		return nil, err
	}
	install := plane.Pipe(ctx, values, testenv.Helm4,
		"install", release, testenv.Path("chart"), "-n", namespace, "--create-namespace", "--wait", "-f", "-")
	if install.Err != nil {
		return nil, install.Err
	}
	return plane.StartServer(ctx, namespace, release, webhookAddress)
}

// applyRuntimes creates the namespaces, and the AgentRuntimes of testdata and of the manual's example for Keycloak.
func applyRuntimes(ctx context.Context) error {
	for _, namespace := range []string{withKeycloak, withNoIssuer, withOIDCProvider} {
		if err := plane.CreateNamespace(ctx, namespace, nil); err != nil {
			return err
		}
	}
	manifest, err := readTestdata("runtimes.yaml")
	if err != nil {
		return err
	}
	example, err := os.ReadFile(testenv.Path("docs", "examples", "keycloak-agent-and-tool.yaml"))
	if err != nil {
		return err
	}
	// The tests run their own apps in place of the example's.
	for document := range strings.SplitSeq(string(example), "\n---\n") {
		if strings.Contains(document, "\nkind: AgentRuntime\n") {
			manifest += "---\n" + withAddresses(document) + "\n"
		}
	}
	_, err = plane.Apply(ctx, "", manifest)
	return err
}

func readTestdata(name string) (string, error) {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	return withAddresses(string(content)), err
}
