# Two image registries beside the control plane. Nodes are told to ask them in place of the hosts named here.

PUBLIC_HOSTS=(registry.example.com localhost docker.io) PUBLIC_PORT=5000
PRIVATE_HOST=private.example.com PRIVATE_PORT=5001 PRIVATE_USER=tester PRIVATE_PASSWORD=secret

write_hosts() { # write_hosts HOST PORT
  mkdir -p "registry/hosts/$1"
  printf 'server = "http://%s/v2/%s"\noverride_path = true\n[host]\n' "$MAIN_IP:$2" "$1" >"registry/hosts/$1/hosts.toml"
}

start_registry() { # start_registry NAME PORT [SETTINGS]
  cat >"registry/$1.yaml" <<END
version: 0.1
log: {level: warn}
storage: {filesystem: {rootdirectory: $STATE/registry/$1}}
http: {addr: "$MAIN_IP:$2"}
${3:-}
END
  docker-registry serve "registry/$1.yaml" >"log/registry-$1.log" 2>&1 &
}

start_registries() {
  for host in "${PUBLIC_HOSTS[@]}"; do write_hosts "$host" $PUBLIC_PORT; done
  write_hosts $PRIVATE_HOST $PRIVATE_PORT
  htpasswd -Bbn $PRIVATE_USER $PRIVATE_PASSWORD >registry/users
  start_registry public $PUBLIC_PORT
  start_registry private $PRIVATE_PORT "auth: {htpasswd: {realm: private, path: $STATE/registry/users}}"
}

push() { # push IMAGE [NAME]
  local name=${2:-$1} port=$PUBLIC_PORT login=()
  if [[ $name == "$PRIVATE_HOST"/* ]]; then
    port=$PRIVATE_PORT login=(--user "$PRIVATE_USER:$PRIVATE_PASSWORD")
  elif [[ " ${PUBLIC_HOSTS[*]} " != *" ${name%%/*} "* ]]; then
    fail "$name: the name must start with one of: ${PUBLIC_HOSTS[*]} $PRIVATE_HOST"
  fi
  ctr images push --plain-http "${login[@]}" "$MAIN_IP:$port/$name" "$1" >/dev/null
}
