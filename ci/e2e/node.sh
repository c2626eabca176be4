#!/usr/bin/env bash
# Runs a command in private namespaces and cgroups, fit for a kubelet, with no route out.
#   node.sh --check
#   node.sh SCRATCH_FOLDER COMMAND...
set -euo pipefail
export PATH=$PATH:/usr/sbin

check() {
  local missing=
  for program in containerd runc iptables conntrack ip buildah /usr/lib/cni/bridge /usr/bin/python3; do
    command -v "$program" >/dev/null || missing+=" $program"
  done
  if [ "$(id -u)" != 0 ] || [ ! -d /sys/fs/cgroup/memory ]; then
    echo "The local node needs root and cgroup v1. Use: make e2e CLUSTER=kind" >&2
    exit 1
  elif [ -n "$missing" ]; then
    echo "The local node lacks$missing. On Debian: xargs apt-get install -y <ci/e2e/packages.txt" >&2
    exit 1
  fi
}

# As PID 1 of the new namespaces: shield the host from the kubelet, then run the command.
inside() {
  local scratch=$1 setting folder controllers
  mount -n -t tmpfs tmpfs /run
  hostname node
  ip link set lo up
  ip link add cni0 type bridge
  ip address add 10.200.0.1/24 dev cni0
  ip link set cni0 up
  # A ClusterIP needs some route before it is rewritten. There is no default route.
  ip route add 10.96.0.0/16 dev cni0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
  # The kubelet rewrites these, which no namespace covers, so it gets copies.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat "/proc/sys/$setting" >"$scratch/${setting##*/}"
    mount --bind "$scratch/${setting##*/}" "/proc/sys/$setting"
  done
  for folder in /var/lib /var/log; do
    mkdir -p "$scratch$folder"
    mount --bind "$scratch$folder" "$folder"
  done
  # Mounted again, each hierarchy has our own cgroup as its root.
  umount -R /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [ -n "$controllers" ] || continue
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done </proc/self/cgroup
  mount --make-rshared /
  # Not exec: this shell reaps the orphans, and its end is the end of every process in here.
  "${@:2}"
}

cgroups=()
remove_cgroups() {
  local cgroup deadline=$((SECONDS + 30))
  for cgroup in "${cgroups[@]}"; do
    # A cgroup can go only when its last process has.
    until find "$cgroup" -depth -type d -delete 2>/dev/null || ((SECONDS > deadline)); do sleep 0.2; done
  done
}

outside() {
  local controllers path cgroup
  trap remove_cgroups EXIT
  while IFS=: read -r _ controllers path; do
    [ -n "$controllers" ] || continue
    cgroup=/sys/fs/cgroup/${controllers#name=}${path%/}/kagenti-e2e-$$
    mkdir "$cgroup"
    cgroups+=("$cgroup")
    if [ "$controllers" = cpuset ]; then
      cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
      cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
    fi
  done </proc/self/cgroup
  (
    for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
    exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc --propagation private "$0" --inside "$@"
  )
}

case $1 in
  --check) check ;;
  --inside) [ $$ = 1 ] && inside "${@:2}" ;;
  *) check && outside "$@" ;;
esac
