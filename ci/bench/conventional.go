package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// startConventional runs this program again as the conventional server, whose CPU time and memory are then its own.
// It returns once the server answers.
func (b *bench) startConventional(injectedSample *corev1.Pod) target {
	const name = "conventional"
	file := writeFile(b.Dir, "injected.json", encodePod(injectedSample))
	address := testenv.FreeAddress()
	process := must(b.Start(name, must(os.Executable()), "-serve", address, file))
	server := target{Process: process, name: name, address: address}
	b.awaitAgentRuntime(server)
	return server
}

// serveConventional is the main function of the process that startConventional starts.
func serveConventional(address, injectedSampleFile string) error {
	leaf := testenv.NewCA("bench", testenv.Year).Issue("127.0.0.1", testenv.Year)
	server := http.Server{
		Addr:      address,
		Handler:   conventionalHandler(must(os.ReadFile(injectedSampleFile))),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}},
	}
	return server.ListenAndServeTLS("", "")
}

func conventionalHandler(injectedSampleJSON []byte) http.Handler {
	injected := &corev1.Pod{}
	mustSucceed(json.Unmarshal(injectedSampleJSON, injected))
	ownEnv := samplePod(nil).Spec.Containers[0].Env

	return &admission.Webhook{Handler: &conventionalInjector{
		injected: injected,
		addedEnv: injected.Spec.Containers[0].Env[len(ownEnv):],
		decoder:  admission.NewDecoder(scheme.Scheme),
		log:      slog.New(slog.NewJSONHandler(os.Stderr, nil)),
	}}
}

// conventionalInjector is a typical controller-runtime handler: it decodes, edits, encodes and diffs the Pod.
// It is handed the sidecars ready made, and looks nothing up.
type conventionalInjector struct {
	// injected is the sample Pod as the webhook leaves it.
	injected *corev1.Pod
	// addedEnv is what the webhook adds to each of the app's containers.
	addedEnv []corev1.EnvVar
	decoder  admission.Decoder
	log      *slog.Logger
}

// Handle implements admission.Handler.
func (c *conventionalInjector) Handle(_ context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := c.decoder.Decode(request, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	c.inject(&pod)
	c.log.Info("admission", "uid", request.UID, "namespace", request.Namespace, "pod", pod.GenerateName)
	return admission.PatchResponseFromRaw(request.Object.Raw, encodePod(&pod))
}

func (c *conventionalInjector) inject(pod *corev1.Pod) {
	pod.Spec.InitContainers = c.injected.Spec.InitContainers
	// The sample's only volume is that of its token.
	pod.Spec.Volumes = append(pod.Spec.Volumes, c.injected.Spec.Volumes[1:]...)
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		container.Env = slices.Concat(container.Env, c.addedEnv)
	}
	for key, value := range c.injected.Annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
}
