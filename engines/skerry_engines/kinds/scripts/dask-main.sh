# dask-main.sh PROGRAM...: start the scheduler, and the program once every worker has joined.
. .skerry/dask-common.sh

start_dask scheduler --port 0 --preload .skerry/dask_gang.py
_scheduler=$!
trap 'kill -KILL "$_scheduler" 2>/dev/null' EXIT

until { read -r DASK_SCHEDULER_ADDRESS <.skerry/dask-ready; } 2>/dev/null; do
    kill -0 "$_scheduler" 2>/dev/null || fail 1 "the Dask scheduler ended before its workers had joined"
    pause
done
export DASK_SCHEDULER_ADDRESS

# exec, so that a program named like a built-in command is still the program.
(exec "$@") &
follow $!
