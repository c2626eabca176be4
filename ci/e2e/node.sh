#!/usr/bin/env bash
# Runs a command in private namespaces and cgroups, fit for a kubelet, with no route out.
#   node.sh --check
#   node.sh SCRATCH_FOLDER COMMAND...
# The script runs itself again with --inside, as process 1 of the new namespaces.
set -euo pipefail
export PATH=$PATH:/usr/sbin

check_requirements() {
  if [ "$(id -u)" != 0 ] || [ ! -d /sys/fs/cgroup/memory ]; then
    echo "The local node needs root and cgroup v1. Use: make e2e CLUSTER=kind" >&2
    exit 1
  fi

  local program missing=
  for program in containerd runc iptables nft conntrack ip nsenter setpriv buildah jq \
    /usr/lib/cni/bridge /usr/bin/{python3,curl}; do
    command -v "$program" >/dev/null || missing+=" $program"
  done
  if [ -n "$missing" ]; then
    echo "The local node lacks$missing. On Debian: xargs apt-get install -y <ci/e2e/packages.txt" >&2
    exit 1
  fi
}

# The functions from here to run_inside run in the new namespaces.

# The addresses match those in node/main.go.
set_up_network() {
  ip link set lo up
  ip link add cni0 type bridge
  ip address add 10.200.0.1/24 dev cni0
  ip link set cni0 up
  # A ClusterIP needs some route before it is rewritten. There is no default route.
  ip route add 10.96.0.0/16 dev cni0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
}

# The kubelet rewrites these settings, which no namespace covers, so it gets copies.
protect_host_sysctls() {
  local scratch=$1
  local setting copy
  local settings=(
    vm/overcommit_memory
    vm/panic_on_oom
    kernel/panic
    kernel/panic_on_oops
    kernel/keys/root_maxkeys
    kernel/keys/root_maxbytes
  )
  for setting in "${settings[@]}"; do
    copy=$scratch/${setting##*/}
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
  done
}

# The kubelet and containerd keep their state and logs in these folders.
protect_host_folders() {
  local scratch=$1
  local folder
  for folder in /var/lib /var/log; do
    mkdir -p "$scratch$folder"
    mount --bind "$scratch$folder" "$folder"
  done
}

# Mounted again, each hierarchy has our own cgroup as its root.
remount_cgroups() {
  local controllers mount_point
  umount -R /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  # Each line is ID:CONTROLLERS:PATH. The line of cgroup v2 names no controllers.
  while IFS=: read -r _ controllers _; do
    [ -n "$controllers" ] || continue
    mount_point=/sys/fs/cgroup/${controllers#name=}
    mkdir "$mount_point"
    # A hierarchy with only a name, such as name=systemd, is mounted with the options none,name=systemd.
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$mount_point"
  done </proc/self/cgroup
}

# run_inside SCRATCH_FOLDER COMMAND...
# Shields the host from the kubelet, and then runs the command.
run_inside() {
  # Anywhere but in the new namespaces, these steps would change the host.
  if [ $$ != 1 ]; then
    exit 1
  fi
  local scratch=$1
  shift

  mount -n -t tmpfs tmpfs /run
  hostname node
  set_up_network
  protect_host_sysctls "$scratch"
  protect_host_folders "$scratch"
  remount_cgroups
  mount --make-rshared /

  # There is no exec: this shell reaps the orphans, and its end is the end of every process in here.
  "$@"
}

# The functions below run on the host.

cgroups=()

# Makes a child of our own cgroup in each hierarchy, and adds it to cgroups.
create_cgroups() {
  local controllers path cgroup
  while IFS=: read -r _ controllers path; do
    [ -n "$controllers" ] || continue
    cgroup=/sys/fs/cgroup/${controllers#name=}${path%/}/kagenti-e2e-$$
    mkdir "$cgroup"
    cgroups+=("$cgroup")
    # A new cpuset has no CPUs and no memory, and so cannot take a process.
    if [ "$controllers" = cpuset ]; then
      cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
      cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
    fi
  done </proc/self/cgroup
}

remove_cgroups() {
  local cgroup
  local deadline=$((SECONDS + 30))
  for cgroup in "${cgroups[@]}"; do
    # A cgroup can be removed only after its last process has ended.
    until find "$cgroup" -depth -type d -delete 2>/dev/null || ((SECONDS > deadline)); do
      sleep 0.2
    done
  done
}

# run_isolated SCRATCH_FOLDER COMMAND...
run_isolated() {
  local cgroup
  trap remove_cgroups EXIT
  create_cgroups
  # Only the subshell joins the cgroups, so that this shell can remove them afterwards.
  (
    for cgroup in "${cgroups[@]}"; do
      echo "$BASHPID" >"$cgroup/cgroup.procs"
    done
    unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
    exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc --propagation private \
      "$0" --inside "$@"
  )
}

case $1 in
  --check)
    check_requirements
    ;;
  --inside)
    run_inside "${@:2}"
    ;;
  *)
    check_requirements
    run_isolated "$@"
    ;;
esac
