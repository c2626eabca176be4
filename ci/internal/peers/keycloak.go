package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The names in docs/examples/keycloak-realm.json.
const (
	Namespace = "team1"

	// Alice has the role, and Bob does not.
	Alice = "alice"
	Bob   = "bob"
	Role  = "weather-user"

	// WeatherAgent and TravelAgent log in with a secret, and ReportAgent with the ServiceAccount report-agent.
	WeatherAgent = "team1/weather-agent"
	TravelAgent  = "team1/travel-agent"
	ReportAgent  = "team1/report-agent"
	WeatherTool  = "team1/weather-tool"
	MCPClient    = "mcp-client"
	// Chat is the client with which users log in. Its tokens are for the three agents.
	Chat = "chat"

	// ToolScope yields the audience WeatherTool, and MCPScope the tool's public URL.
	ToolScope = "weather-tool"
	MCPScope  = "weather-mcp"
)

const (
	adminName = "admin"
	// password is that of the administrator and of each user. The realm file has none.
	password = "only-for-tests"
)

var keycloakJava = testenv.Tool{Bundle: "keycloak", Program: "java"}

// KeycloakOptions say where Keycloak runs.
type KeycloakOptions struct {
	// Address is the HOST:PORT of its only listener.
	Address string
	// URL is how everyone reaches it, and starts the name of each realm's issuer.
	URL string
	// Dir is the one directory that it writes to.
	Dir string
	// ClusterCAFile lets it fetch the API server's keys. It may be empty.
	ClusterCAFile string
}

// KeycloakCommand returns a Keycloak with an empty database in memory.
func KeycloakCommand(options KeycloakOptions) (Command, error) {
	host, port, err := net.SplitHostPort(options.Address)
	if err != nil {
		return Command{}, err
	}
	java, err := keycloakJava.Path()
	if err != nil {
		return Command{}, err
	}

	// Keycloak writes to its home, so it gets a new one that links to the programs.
	// Its own script cannot do that, and would leave Java running when it is killed.
	lib := filepath.Join(java, "../../keycloak/lib")
	args := []string{
		"/bin/sh", "-c", `/bin/ln -sfn "$0" "$1/lib" && shift && exec "$@"`, lib, options.Dir,
		java, "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dkc.home.dir=" + options.Dir, "-Djava.io.tmpdir=" + options.Dir,
		"-jar", filepath.Join(lib, "quarkus-run.jar"),
		"start", "--optimized", "--hostname=" + options.URL,
		"--http-enabled=true", "--http-host=" + host, "--http-port=" + port,
		// By default it looks for other members of a cluster, and listens for them.
		"--cache=local",
		"--truststore-kubernetes-enabled=false",
	}
	if options.ClusterCAFile != "" {
		args = append(args, "--truststore-paths="+options.ClusterCAFile)
	}
	env := []string{"KC_BOOTSTRAP_ADMIN_USERNAME=" + adminName, "KC_BOOTSTRAP_ADMIN_PASSWORD=" + password}
	return Command{Args: args, Env: env}, nil
}

// KcadmPreamble returns shell commands that put Keycloak's CLI on PATH, and give it the administrator's password.
// The CLI keeps its login under home, and looks up names only in hostsFile, which has the format of /etc/hosts.
func KcadmPreamble(home, hostsFile string) (string, error) {
	java, err := keycloakJava.Path()
	if err != nil {
		return "", err
	}
	bin := filepath.Join(java, "../../keycloak/bin")
	options := "-XX:TieredStopAtLevel=1 -XX:-UsePerfData -Duser.home=" + home + " -Djdk.net.hosts.file=" + hostsFile
	return fmt.Sprintf("export PATH=%q:$PATH JAVA=%q KC_OPTS=%q KC_CLI_PASSWORD=%q\n", bin, java, options, password), nil
}

// Keycloak is an administrator's access to a running Keycloak.
type Keycloak struct {
	URL    string
	Client *http.Client
}

// Ready fails until the administrator can log in.
func (k Keycloak) Ready(ctx context.Context) error {
	_, err := k.adminToken(ctx)
	return err
}

func (k Keycloak) adminToken(ctx context.Context) (string, error) {
	return Realm{Keycloak: k, Name: "master"}.passwordLogin(ctx, "admin-cli", adminName)
}

// admin calls the admin API at a path under /admin/realms. The body and the result are JSON, and each may be nil.
func (k Keycloak) admin(ctx context.Context, method, path string, body, result any) error {
	token, err := k.adminToken(ctx)
	if err != nil {
		return err
	}
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, k.URL+"/admin/realms"+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")

	response, err := k.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(response.Body) // The status is the error.
		return fmt.Errorf("%s %s: %s: %s", method, request.URL, response.Status, reason)
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}

// RealmOptions replace the values that a user edits in the realm file.
type RealmOptions struct {
	Name string
	// ClusterIssuer is the iss of ServiceAccount tokens. Keycloak calls it when ReportAgent logs in.
	ClusterIssuer string
	// ToolURL is the tool's public URL. Keycloak never calls it.
	ToolURL string
}

// ImportRealm creates a realm from the manual's example, and gives its users a password.
func (k Keycloak) ImportRealm(ctx context.Context, options RealmOptions) (Realm, error) {
	example, err := os.ReadFile(testenv.Path("docs", "examples", "keycloak-realm.json"))
	if err != nil {
		return Realm{}, err
	}
	edited := strings.NewReplacer(
		`"kagenti"`, `"`+options.Name+`"`,
		"https://kubernetes.default.svc.cluster.local", options.ClusterIssuer,
		"https://weather.example.com/mcp", options.ToolURL,
	).Replace(string(example))
	if err := k.admin(ctx, http.MethodPost, "", json.RawMessage(edited), nil); err != nil {
		return Realm{}, err
	}

	realm := Realm{Keycloak: k, Name: options.Name}
	return realm, errors.Join(realm.setPassword(ctx, Alice), realm.setPassword(ctx, Bob))
}

// Realm is one issuer.
type Realm struct {
	Keycloak Keycloak
	Name     string
}

// Issuer returns the iss of the realm's tokens.
func (r Realm) Issuer() string {
	return r.Keycloak.URL + "/realms/" + r.Name
}

// Admin calls the admin API at a path under the realm. The body and the result are JSON, and each may be nil.
func (r Realm) Admin(ctx context.Context, method, path string, body, result any) error {
	return r.Keycloak.admin(ctx, method, "/"+r.Name+path, body, result)
}

// FindID returns the ID of the one object that a search of the admin API finds.
func (r Realm) FindID(ctx context.Context, search string) (string, error) {
	var found []struct{ ID string }
	if err := r.Admin(ctx, http.MethodGet, search, nil, &found); err != nil {
		return "", err
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%s finds %d objects in realm %s", search, len(found), r.Name)
	}
	return found[0].ID, nil
}

// UserID returns the sub of a user's tokens.
func (r Realm) UserID(ctx context.Context, user string) (string, error) {
	return r.FindID(ctx, "/users?exact=true&username="+user)
}

func (r Realm) setPassword(ctx context.Context, user string) error {
	id, err := r.UserID(ctx, user)
	if err != nil {
		return err
	}
	credential := map[string]string{"type": "password", "value": password}
	return r.Admin(ctx, http.MethodPut, "/users/"+id+"/reset-password", credential, nil)
}

// UserToken logs a user in, and returns a new token for the agents. It lasts five minutes.
func (r Realm) UserToken(ctx context.Context, user string) (string, error) {
	return r.passwordLogin(ctx, Chat, user)
}

func (r Realm) passwordLogin(ctx context.Context, client, user string) (string, error) {
	config := oauth2.Config{
		ClientID: client,
		Endpoint: oauth2.Endpoint{TokenURL: r.Issuer() + "/protocol/openid-connect/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	token, err := config.PasswordCredentialsToken(context.WithValue(ctx, oauth2.HTTPClient, r.Keycloak.Client), user, password)
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

// ClientPath returns the path of a client in the admin API.
func (r Realm) ClientPath(ctx context.Context, client string) (string, error) {
	id, err := r.FindID(ctx, "/clients?clientId="+url.QueryEscape(client))
	return "/clients/" + id, err
}

// NewSecret gives a client a new secret, and returns it. The old one stops working at once.
func (r Realm) NewSecret(ctx context.Context, client string) (string, error) {
	path, err := r.ClientPath(ctx, client)
	if err != nil {
		return "", err
	}
	var secret struct{ Value string }
	err = r.Admin(ctx, http.MethodPost, path+"/client-secret", nil, &secret)
	return secret.Value, err
}
