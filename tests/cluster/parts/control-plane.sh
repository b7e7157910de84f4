# etcd, the API server, the controller manager, the scheduler and cluster DNS.

write_credentials() {
  local token
  token=$(openssl rand -hex 16)
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 -subj /CN=kubernetes \
    -addext "subjectAltName=IP:$MAIN_IP,IP:$API_SERVICE_IP,DNS:kubernetes.default.svc" \
    -keyout tls.key -out tls.crt 2>/dev/null
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 -subj /CN=clients \
    -keyout client-ca.key -out client-ca.crt 2>/dev/null # for tests of users who have only a certificate
  openssl ecparam -name prime256v1 -genkey -noout -out service-accounts.key
  echo "$token,admin,admin,system:masters" >tokens.csv
  echo "Authorization: Bearer $token" >auth-header
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://$MAIN_IP", certificate-authority-data: $(base64 -w0 tls.crt)}}]
users: [{name: test, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
END
}

start_control_plane() { # start_control_plane [--no-node]
  ETCD_UNSUPPORTED_ARCH=arm64 run etcd --data-dir etcd --unsafe-no-fsync
  run kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port 443 --advertise-address $MAIN_IP \
    --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC \
    --client-ca-file client-ca.crt \
    --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true \
    --kubelet-client-certificate tls.crt --kubelet-client-key tls.key --kubelet-preferred-address-types InternalIP \
    --service-cluster-ip-range $SERVICE_NET --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file service-accounts.key --service-account-signing-key-file service-accounts.key
  until api /readyz >/dev/null 2>&1; do sleep 0.5; done
  local controllers=serviceaccount,garbagecollector,namespace,root-ca-cert-publisher,resourcequota
  controllers+=,clusterrole-aggregation,deployment,replicaset,statefulset,daemonset,job,cronjob,ttl-after-finished
  controllers+=,endpoint,endpointslice,persistentvolume-binder,pvc-protection,pv-protection,ephemeral-volume
  [[ $1 == --no-node ]] || controllers+=,nodelifecycle,taint-eviction-controller,disruption,podgc,ttl
  run kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --root-ca-file tls.crt \
    --controllers $controllers
  [[ $1 == --no-node ]] || run kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
}

start_dns() { # It asks no other server, so a name outside the cluster fails at once.
  cat >Corefile <<END
cluster.local {
  bind $MAIN_IP
  kubernetes {
    kubeconfig $KUBECONFIG test
  }
}
. {
  bind $MAIN_IP
  template ANY ANY {
    rcode NXDOMAIN
  }
}
END
  keep_running coredns -conf Corefile
}
