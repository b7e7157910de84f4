# Becomes the shell that runs the script in $1, in a pod and on a laptop alike.

kd_exec() {
    kd_script=$1
    if [ -n "$KUBEDAG_SHEBANG" ]; then
        eval "$KUBEDAG_SHEBANG"
        unset KUBEDAG_SHEBANG
        # Images keep their shells in different folders.
        if ! kd_shell=$(command -v "$1" || command -v "${1##*/}"); then
            printf 'The shebang asks for %s, which is not installed here\n' "$1" >&2
            exit 127
        fi
        shift
    elif kd_shell=$(command -v bash); then
        set -- -e -o pipefail
        # Without this option, which bash has since 4.4, an error inside $( ) stops nothing.
        BASH_ENV= "$kd_shell" -O inherit_errexit -c : 2>/dev/null && set -- -O inherit_errexit "$@"
    else
        kd_shell=$(command -v sh) || kd_shell=/bin/sh
        set -- -e
        "$kd_shell" -o pipefail -c : 2>/dev/null && set -- -e -o pipefail
    fi
    exec "$kd_shell" "$@" "$kd_script"
}
