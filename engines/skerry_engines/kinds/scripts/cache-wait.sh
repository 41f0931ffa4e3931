# cache-wait.sh PROGRAM...: become the program, once the cache is filled.
. .skerry/common.sh

# `read` fails on a line that is not yet whole.
until { read -r SKERRY_CACHE_URL <.skerry/cache-url; } 2>/dev/null; do
    pause
done
export SKERRY_CACHE_URL SKERRY_CACHE_CA="$PWD/.skerry/cache.crt"
exec "$@"
