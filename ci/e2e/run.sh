#!/usr/bin/env bash
# Builds the images, provides a cluster and runs the end-to-end suite on it.
#   ci/e2e/run.sh node|kind|current [TEST FLAG]...
set -euo pipefail
cd "$(dirname "$0")/../.."
cluster=$1
shift
export E2E_IMAGES=${E2E_IMAGES:-localhost/kagenti-e2e}
scratch=$(mktemp -d)
cleanup=:
trap '$cleanup; rm -rf --one-file-system "$scratch" 2>/dev/null || rm -rf "$scratch"' EXIT

ci/tools.sh kubernetes helm3 helm4 >/dev/null
go test -tags e2e -c -o bin/e2e ./ci/e2e
suite=(bin/e2e -test.v -test.timeout=45m "$@")
kill="ctr -n k8s.io tasks kill --signal SIGKILL"

case $cluster in
  node)
    go build -o bin/node ./ci/e2e/node
    ci/e2e/node.sh --check
    ci/e2e/images.sh offline "$scratch/images"
    E2E_KILL_CONTAINER=$kill ci/e2e/node.sh "$scratch" bin/node "$scratch" "${suite[@]}"
    ;;
  kind)
    name=kagenti-e2e-$$
    export KUBECONFIG=$scratch/kubeconfig
    images=$(ci/e2e/images.sh docker)
    cleanup="kind delete cluster --name $name"
    kind create cluster --name "$name" --wait 3m
    xargs kind load docker-image --name "$name" <<<"$images"
    E2E_RESTART_API_SERVER="docker exec $name-control-plane pkill -KILL kube-apiserver" \
      E2E_KILL_CONTAINER="docker exec $name-control-plane $kill" "${suite[@]}"
    ;;
  current)
    : "${KUBECONFIG:?name the kubeconfig of a cluster that the drills may disturb}"
    ci/e2e/images.sh docker | xargs -n 1 docker push
    "${suite[@]}"
    ;;
  *)
    echo "CLUSTER is $cluster; use node, kind or current" >&2
    exit 2
    ;;
esac
