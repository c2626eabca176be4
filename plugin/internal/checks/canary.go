package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

var canary = Check{
	Title:   "a dry-run Pod gets its sidecars",
	needs:   needs(snapshot.SourceInstalls, snapshot.SourceConfigurations, snapshot.SourceNamespaces, snapshot.SourceServerConfig),
	applies: installed,
	run: func(in *input, found *finding.List) {
		c := &in.DryRun
		about := finding.Subject{Object: strings.TrimSuffix("canary in "+c.Namespace, " in ")}
		skip := func(fix, why string) {
			found.Add(finding.Finding{
				Code:     finding.NotChecked,
				Severity: finding.Skipped,
				Subject:  about,
				Message:  why,
				Fix:      fix,
			})
		}
		switch {
		case !c.Wanted:
			skip("leave out --no-canary", "no Pod was sent")
		case in.Install.Webhook == nil:
			skip("register the webhook", "there is no webhook to send it to")
		case c.Namespace == "":
			skip("create or label a namespace for agents", "the webhook selects no namespace")
		case c.CallFailed():
			found.Add(finding.Finding{
				Code:     finding.CanaryFailed,
				Severity: finding.Error,
				Subject:  about,
				Message:  fmt.Sprintf("%v", c.Err),
				Fix:      translate(in, c.Err.Error()),
			})
		case c.Err != nil && strings.Contains(c.Err.Error(), `"`+snapshot.InjectorName+`" denied`):
			found.Add(finding.Finding{
				Code:     finding.CanaryFailed,
				Severity: finding.Error,
				Subject:  about,
				Message:  fmt.Sprintf("%v", c.Err),
				Fix:      "follow the fix in that message",
			})
		case c.Err != nil:
			skip("remove that cause, which may stop agents too", "something else rejected it: "+c.Err.Error())
		case c.Expected.Outcome != inject.Injected:
			skip(c.Expected.Reasons[0].Fix, "it proves nothing, since "+c.Expected.Reasons[0].Cause)
		default:
			checkAdmitted(in, about, found)
		}
	},
}

func checkAdmitted(in *input, about finding.Subject, found *finding.List) {
	pod, expected := in.DryRun.Admitted, in.DryRun.Expected.Status
	status, err := inject.ParseStatus(pod.Annotations[inject.StatusAnnotation])
	switch {
	case err != nil && !in.Install.Webhook.FailsClosed():
		found.Add(finding.Finding{
			Code:     finding.CanaryNotInjected,
			Severity: finding.Error,
			Subject:  about,
			Message:  "it was admitted without sidecars, as happens under failurePolicy Ignore when the call fails",
			Fix:      "get the server reachable and trusted; failurePolicy Fail would show the API server's error",
		})
	case err != nil || !workloads.HasSidecars(pod, status):
		later := []string{"none"}
		mutators := in.podMutators()
		if at := slices.Index(mutators, in.Install.Webhook); at+1 < len(mutators) {
			later = nil
			for _, w := range mutators[at+1:] {
				later = append(later, w.ID())
			}
		}
		found.Add(finding.Finding{
			Code:     finding.CanaryNotInjected,
			Severity: finding.Error,
			Subject:  about,
			Message:  fmt.Sprintf("it came back without its sidecars (webhooks called after ours: %s)", some(later)),
			Fix:      "read the server's log for this Pod, and stop whatever removes containers",
		})
	case in.Install.Version == in.Version && status.Revision != expected.Revision:
		found.Add(finding.Finding{
			Code:     finding.ConfigNotLive,
			Severity: finding.Warning,
			Subject:  about,
			Message:  "the server that answered is not using the configuration in its ConfigMaps",
			Fix:      "wait for the rollout; if this lasts, read the server's log",
		})
	}
}

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]*)"`)

// translate turns the API server's error into what to do about it.
func translate(in *input, message string) string {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) })
	}
	switch name := failedWebhook.FindStringSubmatch(message); {
	case name != nil && !strings.HasSuffix(name[1], snapshot.InjectorName):
		return "another webhook, " + name[1] + ", stops agent Pods; mend or remove it"
	case has("x509: certificate is valid for", "x509: certificate is not valid for", "IP SANs", "legacy Common Name"):
		return "issue a certificate for " + in.Install.Webhook.Host()
	case has("x509: certificate has expired"):
		return "renew the serving certificate, and compare the nodes' clocks"
	case has("x509:", "root certificates"):
		return "the API server does not trust the certificate; " + restoreBundle(in.Install.Webhook)
	case has("no endpoints available", "connection refused", "not found", "no service port"):
		return "no server is listening there; get a replica running behind the Service, or at webhook.url"
	case has("deadline exceeded", "imeout", "no route to host", "Address is not allowed"):
		return "let the control plane reach webhook.port on the server's Pods: open the firewall or NetworkPolicy, or use hostNetwork"
	case has("client certificate", "provide credentials", "tls: "):
		return "give the API server a client certificate that the server accepts"
	}
	return "read the server's log, and the API server's"
}
