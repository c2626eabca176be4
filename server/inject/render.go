package inject

import (
	"crypto/sha256"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// rendering is the encoded sidecars of one plan.
type rendering struct {
	sidecars []renderedSidecar
	digest   []byte
}

type renderedSidecar struct {
	containerFragment
	init bool
}

func (r *rendering) has(id sidecarID) bool {
	return slices.ContainsFunc(r.sidecars, func(s renderedSidecar) bool { return s.view.sidecar == id })
}

func (in *Injector) render(p plan) *rendering {
	if known, ok := in.rendered.Get(p); ok {
		return known.(*rendering)
	}
	r, digest := new(rendering), sha256.New()
	for index, s := range in.sidecars(p) {
		if !s.wanted {
			continue
		}
		id := sidecarID(index)
		c := corev1.Container{
			Name:            sidecarNames[id],
			Image:           *in.config.Images.of(id),
			ImagePullPolicy: in.config.Images.PullPolicy,
			Command:         s.command,
			Env:             lastOfEachName(s.env),
			Ports:           s.ports,
			VolumeMounts:    s.mounts,
			StartupProbe:    s.started,
			Resources:       p.resources[id].over(in.config.requirements[id]),
			SecurityContext: in.securityContext(id, s.uid),
		}
		if p.native && id != proxyInit {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		f := newFragment[container](c)
		f.view.sidecar = id
		r.sidecars = append(r.sidecars, renderedSidecar{f, p.native || id == proxyInit})
		digest.Write(f.encoded)
	}
	r.digest = digest.Sum(nil)
	in.rendered.Add(p, r)
	return r
}

// securityContext passes the restricted profile, but for proxy-init. The sidecars
// share the proxy's group so that each can read the token that spiffe-helper writes.
func (in *Injector) securityContext(id sidecarID, uid *int64) *corev1.SecurityContext {
	context := &corev1.SecurityContext{
		RunAsUser:                uid,
		RunAsGroup:               &in.config.Proxy.UID,
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if id == proxyInit {
		context.RunAsUser, context.RunAsGroup, context.RunAsNonRoot = new(int64(0)), new(int64(0)), new(false)
		context.Capabilities.Add = []corev1.Capability{"NET_ADMIN", "NET_RAW"}
	}
	return context
}

func startupProbe(seconds int32, command ...string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: command}},
		PeriodSeconds:    1,
		TimeoutSeconds:   5,
		FailureThreshold: seconds,
	}
}

func when[T any](condition bool, items []T) []T {
	if condition {
		return items
	}
	return nil
}

// env takes names and values in turn, and leaves out a variable with no value.
func env(pairs ...string) (vars []corev1.EnvVar) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			vars = append(vars, literal(pair[0], pair[1]))
		}
	}
	return vars
}

const (
	required = false
	optional = true
)

func fromConfigMap(isOptional bool, keys ...string) (vars []corev1.EnvVar) {
	for _, key := range keys {
		ref := &corev1.ConfigMapKeySelector{Key: key}
		ref.Name = "authbridge-config"
		if isOptional {
			ref.Optional = new(true)
		}
		vars = append(vars, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: ref}})
	}
	return vars
}

func fromAdminSecret(keys ...string) (vars []corev1.EnvVar) {
	for _, key := range keys {
		ref := &corev1.SecretKeySelector{Key: key}
		ref.Name = "keycloak-admin-secret"
		vars = append(vars, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: ref}})
	}
	return vars
}

// lastOfEachName drops repeats, which the combined sidecar gets from its parts.
func lastOfEachName(vars []corev1.EnvVar) (unique []corev1.EnvVar) {
	for i, v := range vars {
		if !slices.ContainsFunc(vars[i+1:], func(later corev1.EnvVar) bool { return later.Name == v.Name }) {
			unique = append(unique, v)
		}
	}
	return unique
}
