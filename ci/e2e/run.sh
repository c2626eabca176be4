#!/usr/bin/env bash
# Builds the images, provides a cluster and runs the end-to-end suite on it.
#   ci/e2e/run.sh node|kind|current [TEST FLAG]...
set -euo pipefail
cd "$(dirname "$0")/../.."
cluster=$1
shift

export E2E_IMAGES=${E2E_IMAGES:-localhost/kagenti-e2e}
suite=(bin/e2e -test.v -test.timeout=45m "$@")
# The tests append a container's ID to this command.
kill_container="ctr -n k8s.io tasks kill --signal SIGKILL"
# This is set once there may be a kind cluster to delete.
kind_cluster=

clean_up() {
  if [ -n "$kind_cluster" ]; then
    kind delete cluster --name "$kind_cluster"
  fi
  # The rm of macOS lacks --one-file-system.
  rm -rf --one-file-system "$scratch" 2>/dev/null || rm -rf "$scratch"
}

run_on_node() {
  go build -o bin/node ./ci/e2e/node
  ci/e2e/node.sh --check
  ci/e2e/images.sh offline "$scratch/images"
  E2E_KILL_CONTAINER=$kill_container ci/e2e/node.sh "$scratch" bin/node "$scratch" "${suite[@]}"
}

run_on_kind() {
  local images
  export KUBECONFIG=$scratch/kubeconfig
  images=$(ci/e2e/images.sh docker)

  kind_cluster=kagenti-e2e-$$
  kind create cluster --name "$kind_cluster" --wait 3m
  xargs kind load docker-image --name "$kind_cluster" <<<"$images"

  local on_node="docker exec $kind_cluster-control-plane"
  export E2E_RESTART_API_SERVER="$on_node pkill -KILL kube-apiserver"
  export E2E_KILL_CONTAINER="$on_node $kill_container"
  "${suite[@]}"
}

run_on_current_cluster() {
  : "${KUBECONFIG:?name the kubeconfig of a cluster that the drills may disturb}"
  ci/e2e/images.sh docker | xargs -n 1 docker push
  "${suite[@]}"
}

scratch=$(mktemp -d)
trap clean_up EXIT

ci/tools.sh kubernetes helm3 helm4 >/dev/null
go test -tags e2e -c -o bin/e2e ./ci/e2e

case $cluster in
  node) run_on_node ;;
  kind) run_on_kind ;;
  current) run_on_current_cluster ;;
  *)
    echo "CLUSTER is $cluster; use node, kind or current" >&2
    exit 2
    ;;
esac
