#!/usr/bin/env bash
# Builds the server's image and the test doubles, as $E2E_IMAGES/NAME:test.
#   images.sh docker           with Docker, and prints their names
#   images.sh offline FOLDER   with buildah, on bases made of this machine's programs, as archives
set -euo pipefail
cd "$(dirname "$0")/../.."
mode=$1 out=${2-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R ci/e2e/doubles "$work/doubles"
GOOS=linux go build -ldflags -s -o "$work/doubles/double" ./ci/e2e/doubles

storage() { buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

build() { # NAME ARGUMENT...
  local image=$E2E_IMAGES/$1:test
  if [ "$mode" = docker ]; then
    docker build --tag "$image" "${@:2}" >&2
    echo "$image"
  else
    storage bud --quiet --isolation chroot --pull-never --tag "$image" "${@:2}" >/dev/null
    storage push --quiet --disable-compression "$image" "oci-archive:$out/$1.tar:$image"
  fi
}

base() { # NAME PROGRAM_OR_FOLDER...
  local container root path
  container=$(storage from scratch)
  root=$(storage mount "$container")
  mkdir -p "$root"/{etc,run,opt,usr/{bin,sbin,lib,lib64}}
  install -d -m 1777 "$root/tmp"
  for path in bin sbin lib lib64; do ln -s "usr/$path" "$root/$path"; done
  for path in "${@:2}"; do
    echo "$path"
    find -L "$path" -type f \( -name '*.so' -o -path "$path" \) -exec ldd {} + 2>/dev/null | grep -o '/[^ :]* (' | tr -d ' (' || true
  done | sort -u | xargs cp -RLu --parents -t "$root"
  storage config --env "PATH=/usr/sbin:/usr/bin:$(go env GOROOT)/bin" --env GOPROXY=off \
    --env "GOMODCACHE=$(go env GOMODCACHE)" --env "GOCACHE=$(go env GOCACHE)" "$container"
  storage commit --quiet --rm "$container" "localhost/$1" >/dev/null
}

server=() doubles=()
if [ "$mode" = offline ]; then
  mkdir -p "$out"
  base shell /usr/bin/sh
  base tools /usr/bin/{sh,bash,sleep,ln,python3} /usr/sbin/iptables /usr/lib/*/xtables /etc/protocols \
    "$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')"
  server=(--build-arg BUILD_IMAGE=localhost/shell)
  for folder in $(go env GOROOT GOMODCACHE GOCACHE); do server+=(--volume "$folder:$folder"); done
  doubles=(--build-arg BASE_IMAGE=localhost/tools)
fi

build kagenti-webhook "${server[@]}" --build-arg VERSION=e2e .
for name in pause app spiffe-helper client-registration proxy-init envoy-proxy authbridge; do
  build "$name" "${doubles[@]}" --target "$name" "$work/doubles"
done
