#!/usr/bin/env bash
# Builds our image and the test doubles, as $E2E_IMAGES/NAME:test.
#   images.sh docker           with Docker, and prints their names
#   images.sh offline FOLDER   with buildah, on bases made of this machine's programs, as archives
# The doubles' programs come from bin/doubles, where run.sh puts them.
set -euo pipefail
cd "$(dirname "$0")/../.."
mode=$1
archive_dir=${2-}

# Runs buildah with storage of its own, which is deleted on exit.
private_buildah() {
  buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs "$@"
}

# builder COMMAND ARGUMENT...
builder() {
  if [ "$mode" = docker ]; then
    docker "$@" >&2
  else
    private_buildah "$@" >/dev/null
  fi
}

# publish_image NAME
publish_image() {
  local image=$E2E_IMAGES/$1:test
  if [ "$mode" = docker ]; then
    echo "$image"
  else
    builder push --quiet --disable-compression "$image" "oci-archive:$archive_dir/$1.tar:$image"
  fi
}

# build_image NAME BUILD_ARGUMENT...
build_image() {
  builder "${build_command[@]}" --tag "$E2E_IMAGES/$1:test" "${@:2}"
  publish_image "$1"
}

# Prints the shared libraries that a program needs, or that the libraries in a folder need.
shared_libraries() {
  local path=$1
  # ldd prints "NAME => /PATH (ADDRESS)". It fails on a file that is not dynamically linked, which needs nothing.
  find -L "$path" -type f \( -name '*.so' -o -path "$path" \) -exec ldd {} + 2>/dev/null |
    grep -o '/[^ :]* (' |
    tr -d ' (' || true
}

# build_base_image NAME PROGRAM_OR_FOLDER...
# Makes localhost/NAME from files of this machine, so that nothing is pulled.
build_base_image() {
  local name=$1
  shift
  local container root path
  container=$(private_buildah from scratch)
  root=$(private_buildah mount "$container")

  mkdir -p "$root"/{etc,run,opt,usr/{bin,sbin,lib,lib64}}
  install -d -m 1777 "$root/tmp"
  for path in bin sbin lib lib64; do
    ln -s "usr/$path" "$root/$path"
  done
  for path in "$@"; do
    echo "$path"
    shared_libraries "$path"
  done | sort -u | xargs cp -RLu --parents -t "$root"

  # The server's build mounts this machine's Go toolchain and caches at these paths.
  private_buildah config \
    --env "PATH=/usr/sbin:/usr/bin:$(go env GOROOT)/bin" \
    --env GOPROXY=off \
    --env "GOMODCACHE=$(go env GOMODCACHE)" \
    --env "GOCACHE=$(go env GOCACHE)" \
    "$container"
  private_buildah commit --quiet --rm "$container" "localhost/$name" >/dev/null
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

doubles_context=$scratch/doubles
cp -R bin/doubles "$doubles_context"
cp ci/e2e/doubles/Dockerfile "$doubles_context"

build_command=(build)
server_args=(--build-arg VERSION=e2e)
authbridge_args=(--target authbridge-proxy)
if [ "$mode" = offline ]; then
  mkdir -p "$archive_dir"
  build_command=(bud --quiet --isolation chroot --pull-never)

  build_base_image shell /usr/bin/{sh,bash,sleep}
  authbridge_args+=(--build-arg BASH_IMAGE=localhost/shell)
  server_args+=(--build-arg BUILD_IMAGE=localhost/shell)
  for folder in $(go env GOROOT GOMODCACHE GOCACHE); do
    server_args+=(--volume "$folder:$folder")
  done

  # This stands in for the public images of python and curl in docs/getting-started.md.
  python_library=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
  build_base_image tools /usr/bin/{sleep,python3,curl} "$python_library"
  builder tag localhost/tools "$E2E_IMAGES/tools:test"
  publish_image tools
fi

build_image kagenti-webhook "${server_args[@]}" .
# The same image under another name, for a rollout of the proxy.
builder tag "$E2E_IMAGES"/kagenti-webhook{,-next}:test
publish_image kagenti-webhook-next

build_image pause --target pause "$doubles_context"
build_image app --target app "$doubles_context"
if [ -n "${E2E_AUTHBRIDGE-}" ]; then
  build_image authbridge-proxy "${authbridge_args[@]}" "$doubles_context"
fi
