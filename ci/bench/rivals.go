package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	floor = "floor"
	// fullFloor does no more work than the floor, and sends as many bytes as we must.
	fullFloor    = "floor, with our answer"
	conventional = "conventional"
	floorAnswer  = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"","allowed":true}}`
)

// serveRival runs a server that ours is compared with. The file holds our answer, or the injected Pod.
func serveRival(kind, address, file string) error {
	answer := []byte(floorAnswer)
	if kind == fullFloor {
		answer = bytes.Replace(must(os.ReadFile(file)), []byte(uid), nil, 1)
	}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the client checks the answer
		if kind == fullFloor {
			w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		}
		_, _ = w.Write(answer)
	})
	if kind == conventional {
		var injected corev1.Pod
		check(json.Unmarshal(must(os.ReadFile(file)), &injected))
		handler = &admission.Webhook{Handler: conventionalHandler(&injected)}
	}
	leaf := testenv.NewCA(kind, testenv.Year).Issue("127.0.0.1", testenv.Year)
	server := http.Server{Addr: address, Handler: handler, TLSConfig: &tls.Config{Certificates: []tls.Certificate{leaf.TLS()}}}
	return server.ListenAndServeTLS("", "")
}

// conventionalHandler makes the same change in the usual way: decode, edit, encode and diff.
// It is handed the sidecars ready made, and looks nothing up.
func conventionalHandler(injected *corev1.Pod) admission.HandlerFunc {
	decoder, log := admission.NewDecoder(scheme.Scheme), slog.New(slog.NewJSONHandler(os.Stderr, nil))
	ownEnv := len(samplePod(nil).Spec.Containers[0].Env)
	return func(_ context.Context, req admission.Request) admission.Response {
		var pod corev1.Pod
		if err := decoder.Decode(req, &pod); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		if len(pod.Spec.InitContainers) == 0 {
			pod.Spec.InitContainers, pod.Spec.Volumes = injected.Spec.InitContainers, injected.Spec.Volumes
			for i := range pod.Spec.Containers {
				pod.Spec.Containers[i].Env = slices.Concat(pod.Spec.Containers[i].Env, injected.Spec.Containers[0].Env[ownEnv:])
			}
			for key, value := range injected.Annotations {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
			}
		}
		log.Info("admission", "uid", req.UID, "namespace", req.Namespace, "pod", pod.GenerateName)
		return admission.PatchResponseFromRaw(req.Object.Raw, must(json.Marshal(&pod)))
	}
}
