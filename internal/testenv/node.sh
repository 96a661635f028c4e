#!/usr/bin/env bash
# A real node, isolated in namespaces and cgroups of its own. node.go runs it.
#   node.sh check                      say why this machine cannot run one
#   node.sh enter DIR PORT...          run it until killed; each port leads to DIR/PORT.sock
#   node.sh clean DIR                  remove its cgroups afterwards
# A bare kubelet would change machine-wide settings and take cgroups over.
set -euo pipefail
source "$(dirname "$0")/cgroups.sh"

check() {
  local missing
  [[ $EUID == 0 ]] || { echo "needs root" && exit 1; }
  check_cgroups
  missing=$("$(dirname "$0")/system-packages.sh" missing node)
  [[ -z $missing ]] || { echo "needs ${missing//$'\n'/, }; \`make system-packages\` installs them" && exit 1; }
}

# enter makes the new cgroups the top of the node's cgroup namespace.
enter() {
  join_cgroups
  exec unshare --cgroup "$0" isolate "$PWD" "$@"
}

isolate() {
  local group
  if is_cgroup_v2; then
    # The node's top cgroup must have no processes, or it cannot hand controllers to the pods' cgroups.
    group=$(tail -n 1 cgroups)
    mkdir "$group/init"
    echo $$ >"$group/init/cgroup.procs"
  fi
  exec unshare --mount --net --uts --ipc --pid --fork --kill-child --mount-proc "$0" init "$PWD" "$@"
}

# mount_cgroups replaces the machine's cgroup mounts with ones that show only the node's cgroups.
mount_cgroups() {
  local name version=1
  ! is_cgroup_v2 || version=2
  umount -R /sys/fs/cgroup
  mount -t sysfs -o ro sysfs /sys
  if ((version == 2)); then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    for name in $(</sys/fs/cgroup/cgroup.controllers); do echo "+$name" >/sys/fs/cgroup/cgroup.subtree_control; done
  else
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for name in "${v1_controllers[@]}"; do mount --mkdir -t cgroup -o "$name" cgroup "/sys/fs/cgroup/$name"; done
  fi
}

mount_files() {
  mkdir -p log etc etc.work
  mkdir -p -m 700 state
  mount -t tmpfs tmpfs /run
  # A disk of its own, so that an import finds room however full the machine's disk is.
  mount -t tmpfs -o size=8g,mode=755 tmpfs /var/lib
  mount --mkdir --bind state /var/lib/tender
  mount --bind log /var/log
  mount -t overlay -o "lowerdir=/etc,upperdir=$PWD/etc,workdir=$PWD/etc.work" overlay /etc
  mkdir -p /etc/kubernetes/manifests
}

# The kubelet insists on these kernel settings. Plain files stand in for them, so the machine's own stay as they are.
mask_sysctls() {
  for name in vm kernel fs; do mount --bind -o ro "/proc/sys/$name" "/proc/sys/$name"; done
  while read -r name value; do
    echo "$value" >"/run/${name//\//.}"
    mount --bind "/run/${name//\//.}" "/proc/sys/$name"
  done <<END
vm/overcommit_memory 1
vm/panic_on_oom 0
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
END
}

# A kubelet that is told to stop starts again, and reads its config anew.
run_kubelet() {
  while :; do
    kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override node --node-ip 10.244.0.1 &
    echo $! >/run/kubelet.pid
    wait $!
  done
}

# init is process 1 of the node. No link leaves its network; Unix sockets reach the test.
init() {
  [[ $$ == 1 ]]
  mount_files
  mount_cgroups
  mask_sysctls
  mount --make-rshared /
  ip link set lo up
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip addr add 10.244.0.1/24 dev cni0
  ip link set cni0 up
  for port; do socat "TCP-LISTEN:$port,bind=127.0.0.1,fork,backlog=128" "UNIX:./$port.sock" & done
  socat UNIX-LISTEN:./kubelet.sock,fork,mode=600 TCP:127.0.0.1:10250 &
  containerd --config containerd.toml &
  until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.1; done
  run_kubelet &
  wait -n
}

[[ $1 == check ]] || cd "$2"
"$1" "${@:3}"
