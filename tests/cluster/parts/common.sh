# The folders, addresses and small functions that the other parts share.

TOOLS=${CLUSTER_TOOLS:-$HOME/.cache/test-cluster}
STATE=${CLUSTER_STATE:-${TMPDIR:-/tmp}/test-cluster}
NETNS=test-cluster LINK=tcluster0
CLUSTER_NET=10.213.0.0/16 SERVICE_NET=10.213.2.0/24 API_SERVICE_IP=10.213.2.1
HOST_IP=10.213.0.1 MAIN_IP=10.213.0.2 # this machine; the control plane and the first node
export PATH=$TOOLS/bin:$PATH KUBECONFIG=$STATE/kubeconfig

fail() { echo "$*" >&2; exit 1; }

api() { curl -fsS -m 5 --cacert "$STATE/tls.crt" -H "@$STATE/auth-header" "https://$MAIN_IP$1" "${@:2}"; }

is_running() { [[ -f $1/pid ]] && grep -qs -- --kill-child "/proc/$(<"$1/pid")/cmdline"; } # is_running FOLDER

await() { # await WHAT COMMAND..., for as long as the chosen node runs
  local what=$1 deadline=$((SECONDS + 240))
  until "${@:2}" >/dev/null 2>&1; do
    kill -0 "$(<"$NODE_STATE/pid")" 2>/dev/null && ((SECONDS < deadline)) || fail "no $what: see $NODE_STATE/log"
    sleep 0.5
  done
}

run() { "$@" >"log/$1.log" 2>&1 & }

keep_running() { while :; do "$@" || sleep 1; done >"log/$1.log" 2>&1 & }
