# Runs the script, and passes signals on to it, in both wrappers.

# Records the signal, and passes it to the whole process group, once.
kd_stop() {
    trap '' $kd_signals
    kd_record_stop
    kill -TERM 0
}

kd_run() {
    [ -z "$kd_interrupted" ] || exit 143
    kd_exec "$kd_folder/script"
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
