# Sourced by node.sh and machine.sh. The file `cgroups` in the working directory lists the cgroups to remove.

# The kubelet and runc need these controllers.
v1_controllers=(cpu cpuacct cpuset memory devices freezer blkio pids)
v2_controllers=(cpu cpuset memory pids)

is_cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }

# check_cgroups prints what this machine lacks, and fails.
check_cgroups() {
  local name
  if ! is_cgroup_v2; then
    for name in "${v1_controllers[@]}"; do
      if [[ ! -w /sys/fs/cgroup/$name/cgroup.procs || -L /sys/fs/cgroup/$name ]]; then
        echo "needs cgroup v2, or cgroup v1 with a writable hierarchy for each controller"
        return 1
      fi
    done
    return 0
  fi
  for name in "${v2_controllers[@]}"; do
    if [[ ! -w /sys/fs/cgroup/cgroup.procs || " $(</sys/fs/cgroup/cgroup.controllers) " != *" $name "* ]]; then
      echo "needs a writable /sys/fs/cgroup with the $name controller"
      return 1
    fi
  done
  # Only the machine's real root cgroup has no cgroup.type. Any other must be empty to hand controllers down.
  if [[ -f /sys/fs/cgroup/cgroup.type && -n $(</sys/fs/cgroup/cgroup.procs) ]]; then
    echo "needs a container whose top cgroup has no processes, or no container"
    return 1
  fi
}

# join_cgroups moves this shell into new cgroups.
join_cgroups() {
  if is_cgroup_v2; then join_cgroup_v2; else join_cgroups_v1; fi
}

# On v1 each new cgroup is a child of the test's own, so the test's limits hold there too.
join_cgroups_v1() {
  local name own group file
  while IFS=: read -r _ name own; do
    name=${name#name=}
    group=/sys/fs/cgroup/${name:-unified}${own%/}/tender-test-$$
    [[ -d ${group%/*} ]] || continue
    mkdir "$group"
    echo "$group" >>cgroups
    if [[ $name == cpuset ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "${group%/*}/$file" >"$group/$file"; done
    fi
    echo $$ >"$group/cgroup.procs"
  done <<<"$(cat /proc/self/cgroup)"
}

# On v2 a cgroup that has processes cannot hand controllers to its children, and the test's own cgroup has the test.
# So the new cgroup is a child of the top one. The controllers stay enabled there, which sets no limit.
join_cgroup_v2() {
  local group=/sys/fs/cgroup/tender-test-$$
  echo "${v2_controllers[*]/#/+}" >/sys/fs/cgroup/cgroup.subtree_control
  mkdir "$group"
  echo "$group" >>cgroups
  echo $$ >"$group/cgroup.procs"
}

clean() {
  local group
  [[ -f cgroups ]] || return 0
  while read -r group; do
    [[ ! -d $group ]] || find "$group" -depth -type d -delete
  done <cgroups
}
