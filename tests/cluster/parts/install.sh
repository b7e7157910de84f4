# Fetches the programs.

KUBERNETES=1.34.3

install() {
  local packages=(etcd-server containerd runc containernetworking-plugins iproute2 nftables busybox-static
    openssl curl debootstrap buildah docker-registry apache2-utils)
  local launcher=""
  if [[ $(uname -m) != x86_64 ]]; then # conda-forge has the Kubernetes programs for x86-64 only
    packages+=(qemu-user-static libc6-amd64-cross)
    launcher="qemu-x86_64-static -L /usr/x86_64-linux-gnu"
  fi
  if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
  fi
  if [[ ! -x $TOOLS/conda/bin/coredns ]]; then
    rm -rf "$TOOLS/conda"
    micromamba create -y -q -p "$TOOLS/conda" --platform linux-64 -c conda-forge \
      --no-deps kubernetes-{server,node,client}=$KUBERNETES kubernetes-helm=4 coredns
  fi
  mkdir -p "$TOOLS/bin"
  for program in kube-{apiserver,controller-manager,scheduler,proxy} kubelet kubectl helm coredns; do
    printf '#!/bin/sh\nexec %s "%s" "$@"\n' "$launcher" "$TOOLS/conda/bin/$program" >"$TOOLS/bin/$program"
    chmod +x "$TOOLS/bin/$program"
  done
}
