# The start of both wrappers around a `bash` task. They are process 1 of an image that may hold nothing but a POSIX
# shell, so they use builtins, and other programs only where those exist. launchers.py sets the kd_ constants.

# Process 1 drops a signal that has no trap yet. Until the script starts there is nothing to wait for.
# The kubelet sends the image's own stop signal: INT for PostgreSQL's, QUIT for nginx's.
kd_signals='TERM INT QUIT'
trap 'exit 143' $kd_signals
kd_folder=${KUBEDAG_FOLDER:-/kubedag}
kd_message=${KUBEDAG_TERMINATION_LOG:-/dev/termination-log}
kd_shell=$(command -v bash) || kd_shell=sh

# Records the signal, and passes it to the whole process group, once.
kd_stop() {
    trap '' $kd_signals
    kd_record_stop
    kill -TERM 0
}

kd_run() {
    [ -z "$kd_interrupted" ] || exit 143
    exec "$kd_shell" "$kd_folder/script"
}

# A trap interrupts `wait`, so ask again until the child has really gone.
kd_wait() {
    while :; do
        kd_interrupted=
        wait "$1"
        kd_status=$?
        [ -n "$kd_interrupted" ] || return "$kd_status"
    done
}

kd_forward_signals() {
    trap 'kd_interrupted=1; kd_stop' $kd_signals
}
