# Makes images from folders, and puts them on the first node.

import() { ctr images import "$1" >/dev/null; }

base() {
  local mirror
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
  debootstrap --variant=minbase --include=python3,python3-venv,python-is-python3,ca-certificates bookworm "$1" "$mirror" >/dev/null
  rm -r "$1"/var/cache/apt/archives/*.deb "$1"/var/lib/apt/lists/*_*
}

load() {
  local name=$1 rootfs=$2 command=${3:-'["sh"]'} work digest
  work=$(mktemp -d)
  tar -C "$rootfs" -cf "$work/layer.tar" .
  digest=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)
  cat >"$work/config.json" <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": $command},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -cf - manifest.json config.json layer.tar | import -
  rm -r "$work"
}

small() { cp -a "$STATE/busybox/." "$1"; } # /bin/busybox may no longer be the static build

load_base_images() {
  mkdir -p busybox/bin && mkdir -m 1777 busybox/tmp && cp /bin/busybox busybox/bin/
  for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "busybox/bin/$applet"; done
  load localhost/pause:test busybox '["sh", "-c", "trap exit TERM; sleep infinity & wait"]'
  load docker.io/library/busybox:test busybox
}
