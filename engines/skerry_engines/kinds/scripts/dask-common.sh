# Shared by the Dask scheduler's member and the workers'.
. .skerry/common.sh

require "${SKERRY_DASK_PYTHON:-dask}"

# The path is absolute because the program may change its folder before it connects.
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
for _setting in CA_FILE SCHEDULER__CERT WORKER__CERT CLIENT__CERT; do
    export "DASK_DISTRIBUTED__COMM__TLS__$_setting=$PWD/.skerry/dask.pem"
done

# Start `dask scheduler` or `dask worker` in the background.
start_dask() {
    set -- "$@" --protocol tls --host "$_host" --scheduler-file .skerry/dask-scheduler.json \
        "${SKERRY_DASHBOARD:---no-dashboard}" --dashboard-address 127.0.0.1:0
    if [ "$SKERRY_DASK_PYTHON" ]; then
        "$SKERRY_DASK_PYTHON" -P -u -c "$SKERRY_RUN_MODULE" dask.__main__ "$@" &
    else
        PYTHONUNBUFFERED=1 dask "$@" &
    fi
}
