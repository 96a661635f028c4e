#!/usr/bin/env bash
# A real node, sealed off in namespaces and cgroups of its own. node.go runs it.
#   node.sh check                      say why this machine cannot run one
#   node.sh enter DIR PORT...          run it until killed; each port leads to DIR/PORT.sock
#   node.sh clean DIR                  remove its cgroups afterwards
# A bare kubelet would change machine-wide settings and take cgroups over.
set -euo pipefail
source "$(dirname "$0")/cgroups.sh"
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids)

check() {
  [[ $EUID == 0 ]] || { echo "needs root" && exit 1; }
  for name in "${controllers[@]}"; do
    [[ -w /sys/fs/cgroup/$name/cgroup.procs && ! -L /sys/fs/cgroup/$name ]] || { echo "needs cgroup v1, with a hierarchy for each controller" && exit 1; }
  done
}

enter() {
  join_cgroups
  exec unshare --mount --net --uts --ipc --cgroup --pid --fork --kill-child --mount-proc "$0" init "$PWD" "$@"
}

seal_files() {
  mkdir -p log etc etc.work
  mkdir -p -m 700 state
  mount -t tmpfs tmpfs /run
  # A disk of its own, so that an import finds room however full the machine's disk is.
  mount -t tmpfs -o size=8g,mode=755 tmpfs /var/lib
  mount --mkdir --bind state /var/lib/tender
  mount --bind log /var/log
  mount -t overlay -o "lowerdir=/etc,upperdir=$PWD/etc,workdir=$PWD/etc.work" overlay /etc
  mkdir -p /etc/kubernetes/manifests
  umount -R /sys/fs/cgroup
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for name in "${controllers[@]}"; do mount --mkdir -t cgroup -o "$name" cgroup "/sys/fs/cgroup/$name"; done
  # The kubelet checks these, and finds plain files that say what it wants to hear.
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
  mount --make-rshared /
}

# A kubelet that is told to stop starts again, and reads its config anew.
run_kubelet() {
  while :; do
    kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override node --node-ip 10.244.0.1 &
    echo $! >/run/kubelet.pid
    wait $!
  done
}

# init is process 1 of the node. No link leaves its network; Unix sockets reach the rig.
init() {
  [[ $$ == 1 ]]
  seal_files
  ip link set lo up
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip addr add 10.244.0.1/24 dev cni0
  ip link set cni0 up
  for port; do socat "TCP-LISTEN:$port,bind=127.0.0.1,fork,backlog=128" "UNIX:./$port.sock" & done
  containerd --config containerd.toml &
  until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.1; done
  run_kubelet &
  wait -n
}

[[ $1 == check ]] || cd "$2"
"$1" "${@:3}"
