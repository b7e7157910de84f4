# What every node runs: containerd, the kubelet and kube-proxy.

choose_node() { # choose_node NUMBER: the node that other functions act on. The first shares the control plane's namespaces.
  if (($1 == 1)); then
    NODE=node NODE_STATE=$STATE NODE_NETNS=$NETNS NODE_IP=$MAIN_IP POD_NET=10.213.1.0/24 TAINTS=""
  else
    NODE=node-$1 NODE_STATE=$STATE/node-$1 NODE_NETNS=$NETNS-$1 NODE_IP=10.213.${1}0.2 POD_NET=10.213.${1}1.0/24
    TAINTS="{key: test-cluster/extra, value: $NODE, effect: NoSchedule}"
  fi
}

ctr() { command ctr -a "$NODE_STATE/containerd.sock" -n k8s.io "$@"; }

node_is_ready() { api "/api/v1/nodes/$NODE" | tr -d ' \n' | grep -q '"type":"Ready","status":"True"'; }

write_node_config() {
  mkdir -p cni
  cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "dataDir": "$NODE_STATE/ipam", "ranges": [[{"subnet": "$POD_NET"}]],
           "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$NODE_STATE/containerd/root"
state = "$NODE_STATE/containerd/state"
grpc.address = "$NODE_STATE/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
netns_mounts_under_state_dir = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$NODE_STATE/cni"}
registry.config_path = "$STATE/registry/hosts"
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$NODE_STATE/containerd.sock
address: $NODE_IP
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: $STATE/tls.crt}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
clusterDNS: [$MAIN_IP]
clusterDomain: cluster.local
registerWithTaints: [$TAINTS]
podLogsDir: $NODE_STATE/pod-logs
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
featureGates: {KubeletInUserNamespace: true} # so that it goes on where it may not lower its OOM score
END
}

start_node() {
  write_node_config
  rm -rf containerd.sock containerd/state # what a machine keeps in /run, and loses when it reboots
  run containerd --config containerd.toml
  until [[ -S containerd.sock ]]; do sleep 0.2; done
  keep_running kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --hostname-override "$NODE" --node-ip "$NODE_IP"
  run kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override "$NODE" --proxy-mode nftables --masquerade-all \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
}
