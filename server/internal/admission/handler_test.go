package admission

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

const (
	jobOwner         = `"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":"j","controller":true}]`
	statefulSetOwner = `"ownerReferences":[{"apiVersion":"apps/v1","kind":"StatefulSet","name":"db","controller":true}]`
	// Only a Pod with a SPIFFE identity needs a ServiceAccount of its own.
	useSPIRE       = "profile: proxy-sidecar, auth: {mtls: permissive}"
	createAccounts = "{" + useSPIRE + ", identity: {createServiceAccounts: true}}"
)

func TestEachAdmissionIsAnsweredLoggedAndCountedOnce(t *testing.T) {
	notAPodCreate := logLine{Level: "INFO", UID: "u1", Result: "skipped", Code: "not-a-pod-create"}
	tests := []struct {
		name       string
		review     string
		notSynced  bool
		limitsErr  error
		want       logLine
		wantDenial int32
	}{
		{name: "agent", review: agentReview, want: logLine{Level: "INFO", UID: "u1", Result: "injected"}},
		{name: "update", review: reviewWith("CREATE", "UPDATE"), want: notAPodCreate},
		{name: "another kind", review: reviewWith(`"Pod"`, `"Deployment"`), want: notAPodCreate},
		{
			name:   "another kind with another shape",
			review: reviewWith(`"Pod"`, `"Widget"`, `[{"name":"app"}]`, `7`),
			want:   notAPodCreate,
		},
		{name: "subresource", review: reviewWith(`"uid"`, `"subResource":"binding","uid"`), want: notAPodCreate},
		{
			name:       "refused",
			review:     reviewWith(`"spec":{`, `"spec":{"hostNetwork":true,`),
			want:       logLine{Level: "WARN", UID: "u1", Result: "refused", Code: "host-network"},
			wantDenial: 403,
		},
		{
			name:       "starting",
			review:     agentReview,
			notSynced:  true,
			want:       logLine{Level: "ERROR", UID: "u1", Result: "error", Code: "starting"},
			wantDenial: 503,
		},
		{
			name:       "too many AgentRuntimes",
			review:     agentReview,
			limitsErr:  errors.New("they do not fit"),
			want:       logLine{Level: "ERROR", UID: "u1", Result: "error", Code: "agent-runtimes-over-limit"},
			wantDenial: 503,
		},
		{
			name:       "unreadable owner",
			review:     reviewWith(`"name":"p"`, jobOwner),
			want:       logLine{Level: "ERROR", UID: "u1", Result: "error", Code: "owner-unreadable"},
			wantDenial: 503,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var log bytes.Buffer
			handler := newTestHandler(t, "{}", &fakeCluster{notSynced: test.notSynced, limitsErr: test.limitsErr}, &log)
			counted := admissionsTotal(test.want.Result, test.want.Code).Track(t)
			timed := metricstest.Series{Name: "kagenti_webhook_admission_duration_seconds"}.Track(t)

			response := decodeResponse(t, post(handler, names.InjectPath, test.review))

			assert.EqualValues(t, "u1", response.UID)
			assert.Equal(t, test.wantDenial == 0, response.Allowed)
			assert.Equal(t, test.want.Result == "injected", response.Patch != nil)
			if test.wantDenial != 0 {
				assert.Equal(t, test.wantDenial, response.Result.Code)
				assert.Contains(t, response.Result.Message, "["+test.want.Code+"]")
			}
			assert.Equal(t, test.want, onlyLogLine(t, &log))
			assert.Equal(t, 1, counted())
			assert.Equal(t, 1, timed())
		})
	}
}

func TestASkippedPodDoesNotDependOnTheCluster(t *testing.T) {
	handler := newTestHandler(t, "{}", &fakeCluster{notSynced: true}, io.Discard)
	review := reviewWith(`"name":"p"`, jobOwner, `"kagenti.io/type"`, `"app"`)

	response := decodeResponse(t, post(handler, names.InjectPath, review))

	assert.True(t, response.Allowed)
	assert.Nil(t, response.Patch)
}

func TestWithoutAWatchOnlyPodsOfKnownControllersAreAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &fakeCluster{}
		handler := newTestHandler(t, "{}", cluster, io.Discard)
		known := reviewWith(`"name":"p"`, statefulSetOwner)
		post(handler, names.InjectPath, known)
		post(handler, names.InjectPath, agentReview)

		cluster.watchIsDown.Store(true)
		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, known)).Allowed)
		other := strings.Replace(known, `"db"`, `"other"`, 1)
		rolledOut := strings.Replace(known, `"kagenti.io/type"`, `"controller-revision-hash":"2","kagenti.io/type"`, 1)
		for _, review := range []string{agentReview, rolledOut, other, other} {
			response := decodeResponse(t, post(handler, names.InjectPath, review))
			require.False(t, response.Allowed)
			assert.Contains(t, response.Result.Message, "[agent-runtimes-unknown]")
		}

		time.AfterFunc(relistTimeout/2, func() { cluster.watchIsDown.Store(false) })
		assert.True(t, decodeResponse(t, post(handler, names.InjectPath, other)).Allowed, "a Pod waits for a new list")
	})
}

func TestLogFields(t *testing.T) {
	var log bytes.Buffer
	handler := newTestHandler(t, createAccounts, &fakeCluster{accountState: inject.AccountTaken}, &log)

	post(handler, names.InjectPath, reviewWith(`"name":"p"`, `"name":"p",`+statefulSetOwner, `"uid"`, `"dryRun":true,"uid"`))

	var fields map[string]any
	require.NoError(t, json.Unmarshal(log.Bytes(), &fields))
	for _, varying := range []string{"time", "microseconds"} {
		assert.Contains(t, fields, varying)
		delete(fields, varying)
	}
	assert.Equal(t, map[string]any{
		"level":     "INFO",
		"msg":       "admission",
		"uid":       "u1",
		"result":    "injected",
		"namespace": "team1",
		"pod":       "p",
		"workload":  "StatefulSet/db",
		"warnings":  "no-app-port,service-account-taken,default-service-account",
		"dryRun":    true,
	}, fields)
}

func TestReinvocationChangesNothingAndCountsNoWarning(t *testing.T) {
	handler := newTestHandler(t, "{"+useSPIRE+"}", &fakeCluster{}, io.Discard)
	warnings := metricstest.Series{
		Name:   "kagenti_webhook_admission_warnings_total",
		Labels: map[string]string{"code": "default-service-account"},
	}.Track(t)
	unchanged := admissionsTotal("unchanged", "").Track(t)

	first := decodeResponse(t, post(handler, names.InjectPath, agentReview))
	injectedPod := string(applyPatch(t, agentReview, first))
	second := decodeResponse(t, post(handler, names.InjectPath, reviewWith(agentPod, injectedPod)))

	require.Len(t, first.Warnings, 2)
	assert.Contains(t, first.Warnings[1], "[default-service-account]")
	assert.Contains(t, first.Warnings[0], "[no-app-port]")
	assert.True(t, second.Allowed)
	assert.Nil(t, second.Patch)
	assert.Nil(t, second.PatchType)
	assert.Equal(t, 1, warnings())
	assert.Equal(t, 1, unchanged())
}

func TestServiceAccounts(t *testing.T) {
	ownedPod := reviewWith(`"name":"p"`, statefulSetOwner)
	oneCall := []ensureCall{{namespace: "team1", workload: "db"}}
	tests := []struct {
		name        string
		config      string
		review      string
		cluster     *fakeCluster
		wantCalls   []ensureCall
		wantAccount string
		wantDenial  string
	}{
		{name: "feature off", config: "{" + useSPIRE + "}", review: ownedPod, cluster: &fakeCluster{}},
		{name: "bare Pod", config: createAccounts, review: agentReview, cluster: &fakeCluster{}},
		{
			name:        "ready",
			config:      createAccounts,
			review:      ownedPod,
			cluster:     &fakeCluster{accountState: inject.AccountReady},
			wantCalls:   oneCall,
			wantAccount: "db",
		},
		{
			name:      "taken",
			config:    createAccounts,
			review:    ownedPod,
			cluster:   &fakeCluster{accountState: inject.AccountTaken},
			wantCalls: oneCall,
		},
		{
			name:      "absent in a dry run",
			config:    createAccounts,
			review:    reviewWith(`"name":"p"`, statefulSetOwner, `"uid"`, `"dryRun":true,"uid"`),
			cluster:   &fakeCluster{accountState: inject.AccountAbsent},
			wantCalls: []ensureCall{{namespace: "team1", workload: "db", dryRun: true}},
		},
		{
			name:      "failure",
			config:    createAccounts,
			review:    ownedPod,
			cluster:   &fakeCluster{accountErr: errors.New("exceeded quota")},
			wantCalls: oneCall,
			wantDenial: "[service-account-failed] exceeded quota. Fix: retry, as controllers do; " +
				"if it keeps happening, check the webhook's RBAC and the namespace's quota",
		},
		{
			name:       "none for a refused Pod",
			config:     createAccounts,
			review:     reviewWith(`"name":"p"`, statefulSetOwner, `"spec":{`, `"spec":{"hostNetwork":true,`),
			cluster:    &fakeCluster{},
			wantDenial: "[host-network]",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			handler := newTestHandler(t, test.config, test.cluster, io.Discard)

			response := decodeResponse(t, post(handler, names.InjectPath, test.review))

			assert.Equal(t, test.wantCalls, test.cluster.ensureCalls)
			require.Equal(t, test.wantDenial == "", response.Allowed)
			if test.wantDenial != "" {
				assert.Contains(t, response.Result.Message, test.wantDenial)
				assert.Nil(t, response.Patch)
				return
			}
			assert.Equal(t, test.wantAccount, patchedPod(t, test.review, response).Spec.ServiceAccountName)
		})
	}
}

func panickingInjector() *inject.Injector {
	panic("broken")
}

func TestAPanicIsADenialAndAnError(t *testing.T) {
	gitReview := reviewWith(`"kind":"Pod"`, `"group":"source.toolkit.fluxcd.io","kind":"GitRepository"`)
	tests := []struct {
		name   string
		path   string
		review string
	}{
		{name: "inject", path: names.InjectPath, review: agentReview},
		{name: "images", path: mirrorImagesPath, review: agentReview},
		{name: "Git", path: mirrorGitPath, review: gitReview},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var log bytes.Buffer
			handler := newTestHandler(t, "{}", &fakeCluster{}, &log)
			handler.options.Injector = panickingInjector
			counted := admissionsTotal("error", "internal-error").Track(t)

			response := decodeResponse(t, post(handler, test.path, test.review))

			require.False(t, response.Allowed)
			assert.EqualValues(t, "u1", response.UID)
			assert.Contains(t, response.Result.Message, "[internal-error]")
			assert.Equal(t, 1, counted())
			want := logLine{Level: "ERROR", UID: "u1", Result: "error", Code: "internal-error"}
			assert.Equal(t, want, onlyLogLine(t, &log))
			assert.Contains(t, log.String(), `"panic":"broken"`)
			assert.Contains(t, log.String(), "admission.panickingInjector")
		})
	}
}
