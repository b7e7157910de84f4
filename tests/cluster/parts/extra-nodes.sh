# Nodes that join and leave the running cluster, and the faults that they can be given.

node_add() { # node_add NUMBER
  local gateway=${NODE_IP%.2}.1 image
  if is_running "$NODE_STATE"; then fail "$NODE is running already"; fi
  for image in $(choose_node 1 && ctr images ls -q | grep -E '^(localhost|docker.io)/[^@]+$'); do
    (choose_node 1 && push "$image")
  done
  mkdir -p "$NODE_STATE/log"
  if [[ ! -e /run/netns/$NODE_NETNS ]]; then
    make_link "$NODE" "$gateway" $NETNS
    ip -n "$NODE_NETNS" route add $CLUSTER_NET via "$gateway"
    ip -n $NETNS route add "$POD_NET" via "$NODE_IP"
  fi
  boot serve_extra_node "$1"
  await "kubelet" ip netns exec "$NODE_NETNS" curl -fsS -m 5 http://127.0.0.1:10248/healthz
  await "kube-proxy" ip netns exec "$NODE_NETNS" nft list table ip kube-proxy
  await "ready node" node_is_ready
}

serve_extra_node() {
  choose_node "$1"
  isolate
  start_node
  wait
}

node_kill() { halt; }

node_cut() { # Packets are lost with no error to the sender, as when a cable is pulled further along.
  ip netns exec "$NODE_NETNS" nft -f - <<END
table ip faults {
  chain in { type filter hook prerouting priority raw; iifname eth0 drop; }
  chain out { type filter hook postrouting priority raw; oifname eth0 drop; }
}
END
}

node_throttle() { # Pulls crawl, and other traffic does not.
  ip netns exec "$NODE_NETNS" nft -f - <<END
table ip faults {
  chain pulls {
    type filter hook prerouting priority raw
    tcp sport { $PUBLIC_PORT, $PRIVATE_PORT } meta length > 1400 limit rate over 20 kbytes/second drop
  }
}
END
}

node_reconnect() { ip netns exec "$NODE_NETNS" nft 'add table ip faults; delete table ip faults'; }

discard_node() {
  halt
  ip -n $NETNS link del "$NODE" 2>/dev/null || true
  ip netns del "$NODE_NETNS" 2>/dev/null || true
  rm -rf "$NODE_STATE"
}

node_remove() {
  discard_node
  kubectl delete node "$NODE" --ignore-not-found >/dev/null
}

node_ctr() { ctr "${@:2}"; }

node() { # node ACTION [NUMBER] [ARGUMENT...]
  local number=${2:-2}
  declare -F "node_${1:-}" >/dev/null || usage
  [[ $number == [2-9] ]] || fail "$number: an extra node's number is from 2 to 9"
  is_running "$STATE" || fail "the cluster is not up"
  choose_node "$number"
  "node_$1" "$number" "${@:3}"
}
