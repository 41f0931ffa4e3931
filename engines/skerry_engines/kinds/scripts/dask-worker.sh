# dask-worker.sh OPTION...: run one worker. It has no nanny, since the launcher replaces it.
. .skerry/dask-common.sh

start_dask worker --no-nanny --local-directory scratch/.dask --preload .skerry/skerry_dask_worker.py "$@"
_worker=$!
trap 'kill -KILL "$_worker" 2>/dev/null' EXIT

# The worker waits for this file itself, but on NFS it would not see it for many seconds.
while [ ! -s .skerry/dask-scheduler.json ] && kill -0 "$_worker" 2>/dev/null; do
    pause
done
follow "$_worker"
