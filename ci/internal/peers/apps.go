package peers

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Language has one set of the apps in ci/interop/testdata.
type Language struct {
	// Name is also that of its bundle in ci/tools.sh.
	Name string

	// program is the interpreter, and also names the folder of the apps.
	program   string
	flags     []string
	extension string
}

// The languages of the apps.
var (
	// Python's flags keep it from the user's own packages, and from writing to the checkout.
	Python = Language{Name: "python", program: "python", flags: []string{"-I", "-B"}, extension: ".py"}
	Node   = Language{Name: "node", program: "node", extension: ".ts"}
	// Node24 opens a tunnel through HTTP_PROXY even for http://, which Node 26 does not. It uses Node's packages.
	Node24 = Language{Name: "node24", program: "node", extension: ".ts"}

	Languages = []Language{Python, Node}
)

// HealthPath answers 200 once a tool or an agent is up.
const HealthPath = "/healthz"

// Script returns the command of one app, by its file's name without the extension.
func (l Language) Script(name string, env ...string) (Command, error) {
	interpreter, err := testenv.Tool{Bundle: l.Name, Program: l.program}.Path()
	if err != nil {
		return Command{}, err
	}
	script := testenv.Path("ci", "interop", "testdata", l.program, name+l.extension)
	return Command{Args: slices.Concat([]string{interpreter}, l.flags, []string{script}), Env: env}, nil
}

// Server is Script for an app that listens on a HOST:PORT.
func (l Language) Server(name, address string, env ...string) (Command, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return Command{}, err
	}
	return l.Script(name, append(env, "HOST="+host, "PORT="+port)...)
}

// Tool returns an MCP server at /mcp, whose one tool, whoami, reports an Identity.
func (l Language) Tool(address string) (Command, error) {
	return l.Server("tool", address)
}

// Agent returns an A2A agent that calls the tool with its caller's token. Its card names publicURL.
func (l Language) Agent(address, publicURL, toolURL string) (Command, error) {
	return l.Server("agent", address, "PUBLIC_URL="+publicURL, "TOOL_URL="+toolURL)
}

// AskTool is the message that has an agent call its tool.
const AskTool = "whoami"

// A2AClient returns a user's client, which sends one message and prints an Answer.
func (l Language) A2AClient(agentURL, token, message string) (Command, error) {
	return l.Script("a2a_client", "AGENT_URL="+agentURL, "TOKEN="+token, "MESSAGE="+message)
}

// MCPClient returns a client that discovers the tool's issuer, logs in, and prints each tool's name on a line.
func (l Language) MCPClient(toolURL, clientID, secret string) (Command, error) {
	return l.Script("mcp_client", "TOOL_URL="+toolURL, "CLIENT_ID="+clientID, "CLIENT_SECRET="+secret)
}

// Answer is what an agent says about the call that it made.
type Answer struct {
	Status int `json:"status"`
	// Seen is set when the tool answered.
	Seen Identity `json:"seen"`
	// Body is that of any other response, such as a refusal.
	Body string `json:"body"`
}

// Identity is what a tool sees of its caller.
type Identity struct {
	// These are from the token.
	Subject   string   `json:"subject"`
	Client    string   `json:"client"`
	Audiences []string `json:"audiences"`

	// These are from the proxy's headers.
	SubjectHeader string `json:"subjectHeader"`
	ClientHeader  string `json:"clientHeader"`
}

// ParseAnswer reads what an A2AClient printed.
func ParseAnswer(stdout string) (Answer, error) {
	var answer Answer
	if err := json.Unmarshal([]byte(stdout), &answer); err != nil {
		return Answer{}, fmt.Errorf("the agent answered %q: %w", stdout, err)
	}
	return answer, nil
}
