package checks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

var dryRunCheck = Check{
	Title: "a dry-run Pod gets its sidecars",
	needs: []snapshot.Source{
		snapshot.SourceInstalls,
		snapshot.SourceConfigurations,
		snapshot.SourceNamespaces,
		snapshot.SourceServerConfig,
	},
	applies: mayBeInstalled,
	run:     checkDryRun,
}

// checkDryRun finds a break anywhere between the API server and the webhook, from what happened to the dry-run Pod.
func checkDryRun(in *input) finding.List {
	dryRun := &in.DryRun
	switch {
	case !dryRun.Wanted:
		return dryRunSkipped(in, "no Pod was sent", "leave out --no-canary")
	case in.Install.Webhook == nil:
		return dryRunSkipped(in, "there is no webhook to send it to", "register the webhook")
	case dryRun.Namespace == "":
		return dryRunSkipped(in, "the webhook selects no namespace", "create or label a namespace for agents")
	case dryRun.Err != nil:
		return rejectedDryRunFindings(in)
	case dryRun.Expected.Outcome != inject.Injected:
		reason := dryRun.Expected.Reasons[0]
		return dryRunSkipped(in, "it proves nothing, since "+reason.Cause, reason.Fix)
	default:
		return admittedDryRunFindings(in)
	}
}

func dryRunSubject(in *input) finding.Subject {
	if in.DryRun.Namespace == "" {
		return finding.Subject{Object: "canary"}
	}
	return finding.Subject{Object: "canary in " + in.DryRun.Namespace}
}

func dryRunSkipped(in *input, cause, fix string) finding.List {
	return finding.List{{
		Code:     finding.NotChecked,
		Severity: finding.Skipped,
		Subject:  dryRunSubject(in),
		Message:  cause,
		Fix:      fix,
	}}
}

// rejectedDryRunFindings reports a failed webhook call or a denial by our webhook as an error.
// Any other rejection says nothing about the webhook.
func rejectedDryRunFindings(in *input) finding.List {
	message := in.DryRun.Err.Error()
	var fix string
	switch {
	case in.DryRun.CallFailed():
		fix = failedCallFix(in.Install.Webhook, message)
	case isDenialByInjector(message):
		fix = "follow the fix in that message"
	default:
		return dryRunSkipped(in, "something else rejected it: "+message, "remove that cause, which may stop agents too")
	}
	return finding.List{{
		Code:     finding.DryRunFailed,
		Severity: finding.Error,
		Subject:  dryRunSubject(in),
		Message:  message,
		Fix:      fix,
	}}
}

func isDenialByInjector(message string) bool {
	return strings.Contains(message, `"`+snapshot.InjectorName+`" denied`) ||
		strings.Contains(message, `"`+snapshot.RossoctlInjectorName+`" denied`)
}

// admittedDryRunFindings compares the Pod that came back with the one that the engine predicts.
func admittedDryRunFindings(in *input) finding.List {
	pod := in.DryRun.Admitted
	status, err := inject.ParseStatus(pod.Annotations[inject.StatusAnnotation])
	hasStatus := err == nil

	if !hasStatus && !in.Install.Webhook.FailsClosed() {
		return finding.List{{
			Code:     finding.DryRunNotInjected,
			Severity: finding.Error,
			Subject:  dryRunSubject(in),
			Message:  "it was admitted without sidecars, as happens under failurePolicy Ignore when the call fails",
			Fix:      "get the server reachable and trusted; failurePolicy Fail would show the API server's error",
		}}
	}
	if !hasStatus || !workloads.HasSidecars(pod, status) {
		later := cmp.Or(summarize(laterPodMutators(in)), "none")
		return finding.List{{
			Code:     finding.DryRunNotInjected,
			Severity: finding.Error,
			Subject:  dryRunSubject(in),
			Message:  fmt.Sprintf("it came back without its sidecars (webhooks called after ours: %s)", later),
			Fix:      "read the server's log for this Pod, and stop whatever removes containers",
		}}
	}
	if in.serverHasOurVersion() && status.Revision != in.DryRun.Expected.Status.Revision {
		return finding.List{{
			Code:     finding.ConfigNotLive,
			Severity: finding.Warning,
			Subject:  dryRunSubject(in),
			Message:  "the server that answered is not using the configuration in its ConfigMaps",
			Fix:      "wait for the rollout; if this lasts, read the server's log",
		}}
	}
	return nil
}

// laterPodMutators returns the IDs of the webhooks that are called after ours, and so could remove a sidecar.
func laterPodMutators(in *input) []string {
	mutators := in.podMutators()
	ours := slices.Index(mutators, in.Install.Webhook)
	var ids []string
	for _, w := range mutators[ours+1:] {
		if !slices.Contains(in.InstalledWebhooks(), w) {
			ids = append(ids, w.ID())
		}
	}
	return ids
}

var failedWebhookName = regexp.MustCompile(`failed calling webhook "([^"]*)"`)

// failedCallFix turns the API server's error for a failed webhook call into what to do about it.
func failedCallFix(ours *snapshot.Webhook, message string) string {
	match := failedWebhookName.FindStringSubmatch(message)
	if match != nil && !strings.HasSuffix(match[1], snapshot.InjectorName) {
		return "another webhook, " + match[1] + ", stops agent Pods; mend or remove it"
	}

	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	switch {
	case mentions("x509: certificate is valid for", "x509: certificate is not valid for",
		"IP SANs", "legacy Common Name"):
		return "issue a certificate for " + ours.Host()
	case mentions("x509: certificate has expired"):
		return "renew the serving certificate, and compare the nodes' clocks"
	case mentions("x509:", "root certificates"):
		return "the API server does not trust the certificate; " + restoreBundleFix(ours)
	case mentions("no endpoints available", "connection refused", "not found", "no service port"):
		return "no server is listening there; get a replica running behind the Service, or at webhook.url"
	case mentions("deadline exceeded", "imeout", "no route to host", "Address is not allowed"):
		// "imeout" matches both "timeout" and "Timeout".
		return "let the control plane reach webhook.port on the server's Pods: " +
			"open the firewall or NetworkPolicy, or use hostNetwork"
	case mentions("client certificate", "provide credentials", "tls: "):
		return "give the API server a client certificate that the server accepts"
	default:
		return "read the server's log, and the API server's"
	}
}
