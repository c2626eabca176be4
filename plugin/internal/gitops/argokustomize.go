package gitops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// argoKustomize is what Argo CD writes into a kustomization with kustomize edit, before it builds it.
type argoKustomize struct {
	Namespace  string                 `json:"namespace"`
	NamePrefix string                 `json:"namePrefix"`
	NameSuffix string                 `json:"nameSuffix"`
	Images     []string               `json:"images"`
	Patches    []kustomizetypes.Patch `json:"patches"`
	Replicas   []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
	Components                []string          `json:"components"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents"`
	CommonLabels              map[string]string `json:"commonLabels"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates"`
	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
}

func (a *applier) buildLikeArgo(source field, root, folder string) error {
	file := manifests.KustomizationIn(folder)
	if file == "" {
		return fmt.Errorf("%s has no kustomization", folder)
	}
	var edits argoKustomize
	var kustomization kustomizetypes.Kustomization
	text, err := manifests.ReadText(file, nil)
	if err := cmp.Or(err, a.decodeKustomize(source.to("kustomize"), &edits), kustomization.Unmarshal(text)); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	edits.expandEnv(func(text string) string { return a.expandEnv(source, text) })
	edits.applyTo(&kustomization, folder)

	text, _ = json.Marshal(kustomization) // It was decoded from JSON.
	built, err := manifests.Build{File: file, Text: text, Root: root}.Run()
	if err != nil {
		built.Files = nil
	}
	a.applied.Append(built)
	return err
}

func (e *argoKustomize) expandEnv(expand func(string) string) {
	for i, image := range e.Images {
		e.Images[i] = expand(image)
	}
	for key, value := range e.CommonLabels {
		e.CommonLabels[key] = expand(value)
	}
	for key, value := range e.CommonAnnotations {
		if e.CommonAnnotationsEnvsubst {
			e.CommonAnnotations[key] = expand(value)
		}
	}
}

func (e *argoKustomize) applyTo(k *kustomizetypes.Kustomization, folder string) {
	k.Namespace = cmp.Or(e.Namespace, k.Namespace)
	k.NamePrefix = cmp.Or(e.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(e.NameSuffix, k.NameSuffix)
	k.Patches = append(k.Patches, e.Patches...)
	k.CommonAnnotations = labels.Merge(k.CommonAnnotations, e.CommonAnnotations)
	if len(e.CommonLabels) > 0 && e.LabelWithoutSelector {
		k.Labels = append(k.Labels, kustomizetypes.Label{Pairs: e.CommonLabels, IncludeTemplates: e.LabelIncludeTemplates})
	} else {
		k.CommonLabels = labels.Merge(k.CommonLabels, e.CommonLabels) //nolint:staticcheck // Argo CD sets this field.
	}
	for _, component := range e.Components {
		isLeftOut := e.IgnoreMissingComponents && !manifests.IsFolder(filepath.Join(folder, component))
		if !isLeftOut && !slices.Contains(k.Components, component) {
			k.Components = append(k.Components, component)
		}
	}
	// Of two entries for one workload, the later wins.
	for _, replicas := range e.Replicas {
		k.Replicas = append(k.Replicas, kustomizetypes.Replica{Name: replicas.Name, Count: int64(replicas.Count.IntValue())})
	}
	for _, text := range e.Images {
		k.Images = setImage(k.Images, text)
	}
}

// imageEdit matches NAME[=NEW_NAME][:TAG][@DIGEST].
var imageEdit = regexp.MustCompile(`^(?:([^=]*)=)?(.*?)(?::([^/:@]*))?(?:@(.*))?$`)

// setImage replaces the entry for an image, as kustomize edit set image does. A * keeps that part of the entry.
func setImage(images []kustomizetypes.Image, text string) []kustomizetypes.Image {
	parts := imageEdit.FindStringSubmatch(strings.Join(strings.Fields(text), ""))
	image := kustomizetypes.Image{Name: parts[1], NewName: parts[2], NewTag: parts[3], Digest: parts[4]}
	if image.Name == "" {
		image.Name, image.NewName = image.NewName, ""
	}

	var old kustomizetypes.Image
	if index := slices.IndexFunc(images, func(other kustomizetypes.Image) bool { return other.Name == image.Name }); index >= 0 {
		old = images[index]
		images = slices.Delete(images, index, index+1)
	}
	orOld := func(part, oldPart string) string {
		if part == "*" {
			return oldPart
		}
		return part
	}
	image.NewName = orOld(image.NewName, old.NewName)
	image.NewTag = orOld(image.NewTag, old.NewTag)
	image.Digest = orOld(image.Digest, old.Digest)
	return append(images, image)
}
