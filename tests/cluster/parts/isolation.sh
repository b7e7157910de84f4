# The namespaces that a node's processes live in, apart from this machine and from other nodes.

make_link() { # make_link NAME IP [NETNS]: a network namespace for the chosen node, linked to NETNS or to this machine
  local outside=(ip ${3:+-n "$3"})
  ip netns add "$NODE_NETNS"
  "${outside[@]}" link add "$1" type veth peer name eth0 netns "$NODE_NETNS"
  "${outside[@]}" addr add "$2/30" dev "$1"
  "${outside[@]}" link set "$1" up
  ip -n "$NODE_NETNS" addr add "$NODE_IP/30" dev eth0
  ip -n "$NODE_NETNS" link set eth0 up
  ip -n "$NODE_NETNS" link set lo up
  ip netns exec "$NODE_NETNS" sysctl -qw net.ipv4.ip_forward=1
}

boot() { # boot ARGUMENT...: this script as process 1 of the chosen node. When it ends, so does everything there.
  cd "$NODE_STATE"
  setsid nsenter --net="/run/netns/$NODE_NETNS" unshare --mount --pid --cgroup --uts --mount-proc --kill-child \
    "$SELF" "$@" >log/node.log 2>&1 </dev/null &
  echo $! >pid
}

halt() { # The chosen node loses its power.
  is_running "$NODE_STATE" || return 0
  kill -9 "$(<"$NODE_STATE/pid")"
  sleep 2
}

cgroup_mounts() { findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS; }

isolate() { # Root the node's cgroups at the caller's own, and keep the machine's folders and settings as they are.
  local mounts target type options
  mounts=$(cgroup_mounts)
  while read -r target type options; do
    umount -l "$target"
    mount -t "$type" -o "$options" "$type" "$target"
  done <<<"$mounts"
  for folder in /run /var/log /var/lib/kubelet /var/lib/cni; do mkdir -p $folder && mount -t tmpfs tmpfs $folder; done
  if ! grep -q 'cpu MHz' /proc/cpuinfo; then # an emulated x86-64 kubelet insists on this line
    sed 's/^BogoMIPS.*/cpu MHz\t\t: 2000.000/' /proc/cpuinfo >cpuinfo
    mount --bind cpuinfo /proc/cpuinfo
  fi
  mkdir -p sysctl # the kubelet rewrites these machine-wide settings: give it copies
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
    cat "/proc/sys/$setting" >"sysctl/${setting##*/}"
    mount --bind "sysctl/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /
}

remove_container_cgroups() { # They outlive their processes, below the cgroups that `up` ran in.
  local target
  for target in $(cgroup_mounts | cut -d' ' -f1); do
    find "$target" -depth -type d \( -name k8s.io -o -path '*/k8s.io/*' \) -exec rmdir {} + 2>/dev/null || true
  done
}
