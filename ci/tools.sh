#!/usr/bin/env bash
# Fetches pinned programs into .tools/ and prints the folder of each.
#   ci/tools.sh kubernetes|helm3|helm4|golangci-lint|shellcheck|actionlint|promtool|keycloak|node|node24|python...
# They come from conda-forge when micromamba, mamba or conda is on PATH,
# else from each project's own release, checked against its SHA-256.
# conda-forge has no promtool, which comes from APT where that has its version.
# Java, Node and Python always need conda-forge. node and python include the packages in ci/interop's lock files.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${TOOLS_DIR:-$root/.tools}
apps=$root/ci/interop/testdata
conda=$(command -v micromamba || command -v mamba || command -v conda || true)
os=$(uname -s | tr '[:upper:]' '[:lower:]')
case $(uname -m) in
  x86_64) arch=amd64 cpu=x86_64 ;;
  arm64 | aarch64) arch=arm64 cpu=aarch64 ;;
  *) arch=$(uname -m) cpu=$arch ;;
esac
etcd_version=3.4.16
jdk_version=25.0.2
maven_version=3.9.16
keycloak_sum=77657f30b7e90d70f727712ce1c967f430fd6a5e9f458d32d8c6df0635345f47

die() {
  echo "ci/tools.sh: $*" >&2
  exit 1
}

sum_of() { # FILE
  { sha256sum "$1" 2>/dev/null || shasum -a 256 "$1"; } | cut -d' ' -f1
}

version_of() {
  case $1 in
    kubernetes) echo "${KUBERNETES_VERSION:-1.34.3}" ;;
    helm3) echo 3.19.0 ;;
    helm4) echo 4.2.0 ;;
    golangci-lint) echo 2.12.2 ;;
    shellcheck) echo 0.11.0 ;;
    actionlint) echo 1.7.12 ;;
    promtool) echo 2.42.0 ;;
    keycloak) echo 26.7.3 ;;
    node24) echo 24.16.0 ;;
    # A changed lock file gives a new folder, so its packages are fetched again.
    node) echo "26.10.0-$(sum_of "$apps/node/package-lock.json" | cut -c1-8)" ;;
    python) echo "3.14.8-$(sum_of "$apps/python/requirements.txt" | cut -c1-8)" ;;
    *) die "unknown program $1" ;;
  esac
}

conda_create() { # DIR PACKAGE...
  [ -n "$conda" ] || die "$2 comes from conda-forge; install micromamba and run this again"
  "$conda" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

from_conda() { # NAME VERSION DIR
  case $1 in
    kubernetes) conda_create "$3" "kubernetes-server=$2" "kubernetes-client=$2" "etcd=$etcd_version" ;;
    helm?) conda_create "$3" "kubernetes-helm=$2" ;;
    *) conda_create "$3" "$1=$2" ;;
  esac
}

published_sum() { # CHECKSUM_URL FILE_NAME; the file holds one bare sum, or "SUM NAME" lines
  curl -fsSL --retry 3 "$1" | awk -v name="$2" 'NF == 1 || $2 == name { print $1; exit }'
}

verify() { # FILE SHA256 SOURCE
  local actual
  actual=$(sum_of "$1")
  if [ "$actual" != "$2" ]; then
    rm -f "$1"
    die "$3 has SHA-256 $actual, expected ${2:-one from its checksum file}; check your proxy and try again"
  fi
}

download() { # URL SHA256 FILE
  curl -fsSL --retry 3 -o "$3" "$1"
  verify "$3" "$2" "$1"
}

unpack() { # URL SHA256 PROGRAM DIR
  local scratch=$4/scratch
  mkdir -p "$scratch"
  download "$1" "$2" "$scratch/archive"
  tar -xf "$scratch/archive" -C "$scratch"
  if [ -f "$scratch/$3" ]; then mv "$scratch/$3" "$4/bin/"; else mv "$scratch"/*/"$3" "$4/bin/"; fi
  rm -rf "$scratch"
}

shellcheck_sum() { # ShellCheck publishes no checksum file.
  case $os.$cpu in
    linux.x86_64) echo 8c3be12b05d5c177a04c29e3c78ce89ac86f1595681cab149b65b97c4e227198 ;;
    linux.aarch64) echo 12b331c1d2db6b9eb13cfca64306b1b157a86eb69db83023e261eaa7e7c14588 ;;
    *) die "no pinned ShellCheck for $os/$arch; install micromamba and run this again" ;;
  esac
}

from_release() { # NAME VERSION DIR
  local base file program sum
  mkdir -p "$3/bin"
  case $1 in
    kubernetes)
      [ "$os" = linux ] || die "Kubernetes publishes its servers for Linux only; install micromamba and run this again"
      base=https://dl.k8s.io/release/v$2/bin/$os/$arch
      for program in kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubectl; do
        download "$base/$program" "$(published_sum "$base/$program.sha256" "$program")" "$3/bin/$program"
        chmod +x "$3/bin/$program"
      done
      base=https://github.com/etcd-io/etcd/releases/download/v$etcd_version file=etcd-v$etcd_version-$os-$arch.tar.gz
      unpack "$base/$file" "$(published_sum "$base/SHA256SUMS" "$file")" etcd "$3"
      ;;
    helm?)
      base=https://get.helm.sh file=helm-v$2-$os-$arch.tar.gz
      unpack "$base/$file" "$(published_sum "$base/$file.sha256sum" "$file")" helm "$3"
      ;;
    golangci-lint)
      base=https://github.com/golangci/golangci-lint/releases/download/v$2 file=$1-$2-$os-$arch.tar.gz
      unpack "$base/$file" "$(published_sum "$base/$1-$2-checksums.txt" "$file")" "$1" "$3"
      ;;
    actionlint)
      base=https://github.com/rhysd/actionlint/releases/download/v$2 file=$1_$2_${os}_$arch.tar.gz
      unpack "$base/$file" "$(published_sum "$base/$1_$2_checksums.txt" "$file")" "$1" "$3"
      ;;
    promtool)
      base=https://github.com/prometheus/prometheus/releases/download/v$2 file=prometheus-$2.$os-$arch.tar.gz
      unpack "$base/$file" "$(published_sum "$base/sha256sums.txt" "$file")" "$1" "$3"
      ;;
    shellcheck)
      sum=$(shellcheck_sum)
      unpack "https://github.com/koalaman/shellcheck/releases/download/v$2/$1-v$2.$os.$cpu.tar.xz" "$sum" "$1" "$3"
      ;;
  esac
}

fetch_promtool() { # VERSION DIR; it unpacks the package, since installing it would start a server
  local scratch=$2/scratch
  if [[ $(apt-cache show --no-all-versions prometheus 2>/dev/null) != *"Version: $1"* ]]; then
    from_release promtool "$1" "$2"
    return
  fi
  mkdir -p "$scratch" "$2/bin"
  (cd "$scratch" && apt-get download -qq prometheus)
  dpkg-deb --extract "$scratch"/prometheus_*.deb "$scratch"
  mv "$scratch/usr/bin/promtool" "$2/bin/"
  rm -rf "$scratch"
}

fetch_keycloak() { # VERSION DIR; DIR/bin has Java, and DIR/keycloak the server
  local artifact=org.keycloak:keycloak-quarkus-dist:$1:tar.gz scratch=$2/scratch
  conda_create "$2" "openjdk=$jdk_version" "maven=$maven_version"
  # An installed Maven goes first, since its Java trusts the certificates that this machine trusts.
  PATH=$PATH:$2/bin mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
    -Dartifact="$artifact" -DoutputDirectory="$scratch" -Dmaven.repo.local="$scratch/repository"
  verify "$scratch/keycloak-quarkus-dist-$1.tar.gz" "$keycloak_sum" "$artifact"
  mkdir "$2/keycloak"
  tar -xf "$scratch/keycloak-quarkus-dist-$1.tar.gz" -C "$2/keycloak" --strip-components=1
  rm -rf "$scratch"
  # Keycloak would otherwise repeat this slow step at each start. The database is in memory.
  # The SSSD provider is off, since it would call this machine's D-Bus.
  JAVA=$2/bin/java "$2/keycloak/bin/kc.sh" build --db=dev-mem --spi-storage--sssd--enabled=false
}

fetch_node() { # VERSION DIR
  conda_create "$2" "nodejs=${1%-*}"
  mkdir "$2/packages"
  cp "$apps"/node/{package.json,package-lock.json,.npmrc} "$2/packages"
  (cd "$2/packages" && PATH=$2/bin:$PATH npm ci)
}

fetch_python() { # VERSION DIR
  conda_create "$2" "python=${1%-*}" pip
  "$2/bin/python" -I -m pip install --quiet --root-user-action=ignore --disable-pip-version-check \
    --only-binary=:all: --require-hashes --requirement "$apps/python/requirements.txt"
}

fetch() { # NAME VERSION DIR
  case $1 in
    promtool) fetch_promtool "$2" "$3" ;;
    keycloak) fetch_keycloak "$2" "$3" ;;
    node) fetch_node "$2" "$3" ;;
    node24) conda_create "$3" "nodejs=$2" ;;
    python) fetch_python "$2" "$3" ;;
    *) if [ -n "$conda" ]; then from_conda "$@"; else from_release "$@"; fi ;;
  esac
}

for name in "$@"; do
  version=$(version_of "$name")
  dir=$tools/$name-$version
  if [ ! -e "$dir/.complete" ]; then
    echo "fetching $name $version" >&2
    rm -rf "$dir"
    fetch "$name" "$version" "$dir" >&2
    touch "$dir/.complete"
  fi
  # Node looks for packages only in the folders above a program.
  if [ "$name" = node ]; then ln -sfn "$dir/packages/node_modules" "$apps/node/node_modules"; fi
  echo "$dir/bin"
done
