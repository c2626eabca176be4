#!/usr/bin/env bash
# Builds the images, provides a cluster and runs the end-to-end suite on it.
#   ci/e2e/run.sh node|kind|current [TEST FLAG]...
# The tests of the profile proxy-sidecar need upstream's proxy. E2E_AUTHBRIDGE=PATH
# names a build of it, and E2E_REAL_IMAGES=1 pulls the chart's default image.
set -euo pipefail
cd "$(dirname "$0")/../.."
cluster=$1
shift

export E2E_IMAGES=${E2E_IMAGES:-localhost/kagenti-e2e}
test_flags=("$@")
# These are patterns for the tests that cannot run here, and the lines that say so.
skipped=()
skip_notices=()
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

usage_error() {
  echo "$1" >&2
  exit 2
}

check_proxy_choice() {
  case ${E2E_REAL_IMAGES-} in
    "") ;;
    1)
      if [ "$cluster" = node ]; then
        usage_error "E2E_REAL_IMAGES=1 pulls images, and the node has no route out. Use CLUSTER=kind, or E2E_AUTHBRIDGE"
      fi
      if [ -n "${E2E_AUTHBRIDGE-}" ]; then
        usage_error "E2E_REAL_IMAGES and E2E_AUTHBRIDGE both choose the proxy. Set only one"
      fi
      ;;
    *) usage_error "E2E_REAL_IMAGES is $E2E_REAL_IMAGES; set it to 1, or unset it" ;;
  esac
  if [ -n "${E2E_AUTHBRIDGE-}" ] && [ ! -f "$E2E_AUTHBRIDGE" ]; then
    usage_error "E2E_AUTHBRIDGE is $E2E_AUTHBRIDGE, which is not a file. Name a statically linked authbridge-proxy"
  fi
}

# skip PATTERN REASON
skip() {
  skipped+=("$1")
  skip_notices+=("NOT RUN: $1, which $2")
}

# Builds the doubles' program. On the node, the redirect test also runs it directly.
build_doubles() {
  rm -rf bin/doubles
  GOOS=linux go build -ldflags -s -o bin/doubles/double ./ci/e2e/doubles
  if [ -n "${E2E_AUTHBRIDGE-}" ]; then
    install -m 755 "$E2E_AUTHBRIDGE" bin/doubles/authbridge-proxy
  fi
}

# run_suite [WRAPPER]...
run_suite() {
  local status=0 pattern
  pattern=$(IFS='|' && echo "${skipped[*]-}")
  # Parallel tests mostly wait, so there can be more of them than cores. The user's flags come last, and so win.
  "$@" bin/e2e -test.v -test.timeout=45m -test.parallel=24 -test.skip="$pattern" ${test_flags[@]+"${test_flags[@]}"} || status=$?
  if [ -n "$pattern" ]; then
    printf '%s\n' "${skip_notices[@]}"
  fi
  return "$status"
}

# Runs the suite from this machine, where it may not make network namespaces or firewall rules,
# and whose files the Pods cannot mount.
run_suite_without_node_tests() {
  skip TestRedirect "makes network namespaces. Use: make e2e CLUSTER=node"
  skip TestAgentsAndTools "mounts this machine's programs in Pods. Use: make e2e CLUSTER=node, or make interop"
  skip TestFaults/replicas_cut_off "adds firewall rules. Use: make e2e CLUSTER=node"
  skip TestVerdictsAgreeWithRealCalls/redirect_lost "changes the firewall rules of a Pod. Use: make e2e CLUSTER=node"
  run_suite
}

run_on_node() {
  go build -o bin/node ./ci/e2e/node
  ci/e2e/node.sh --check
  # The node has no route out, so its tests cannot fetch these.
  ci/tools.sh keycloak python node >/dev/null
  ci/e2e/images.sh offline "$scratch/images"
  export E2E_ON_NODE=1
  export E2E_KILL_CONTAINER=$kill_container
  run_suite ci/e2e/node.sh "$scratch" bin/node "$scratch"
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
  run_suite_without_node_tests
}

run_on_current_cluster() {
  : "${KUBECONFIG:?name the kubeconfig of a cluster that the drills may disturb}"
  ci/e2e/images.sh docker | xargs -n 1 docker push
  run_suite_without_node_tests
}

check_proxy_choice
if [ -z "${E2E_AUTHBRIDGE-}${E2E_REAL_IMAGES-}" ]; then
  skip TestProxySidecar "needs upstream's proxy. Set E2E_AUTHBRIDGE to a build of it, or E2E_REAL_IMAGES=1"
fi
scratch=$(mktemp -d)
trap clean_up EXIT

ci/tools.sh kubernetes helm3 helm4 >/dev/null
go test -tags e2e -c -o bin/e2e ./ci/e2e
build_doubles

case $cluster in
  node) run_on_node ;;
  kind) run_on_kind ;;
  current) run_on_current_cluster ;;
  *) usage_error "CLUSTER is $cluster; use node, kind or current" ;;
esac
