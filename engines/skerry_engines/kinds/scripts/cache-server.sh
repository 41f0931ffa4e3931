# cache-server.sh MEMORY INPUT...: run the server, fill it from the inputs, and then say where it is.
. .skerry/common.sh

_family=redis
command -v valkey-server >/dev/null && _family=valkey
command -v "$_family-server" >/dev/null || fail 127 "a cache needs 'valkey-server' or 'redis-server' on the PATH"
require "$_family-cli"
"$_family-cli" --tls --version >/dev/null 2>&1 || fail 127 "a cache needs TLS, but '$_family-cli' was built without it"
read -r _ REDISCLI_AUTH <.skerry/cache.conf
export REDISCLI_AUTH
_memory=$1
shift

# Whether the server came up. Its own log says so: whatever answers on the port might be another program.
start_server() {
    : >.skerry/cache.log
    "$_family-server" .skerry/cache.conf --bind "$_address" --port 0 --tls-port "$_port" --tls-auth-clients no \
        --tls-cert-file .skerry/cache.crt --tls-key-file .skerry/cache.key --save '' --appendonly no \
        --maxmemory "$_memory" --maxmemory-policy noeviction >>.skerry/cache.log 2>&1 &
    _server=$!
    until grep -q 'Ready to accept connections' .skerry/cache.log; do
        kill -0 "$_server" 2>/dev/null || return 1
        pause
    done
}
trap 'kill -KILL "$_server" 2>/dev/null' EXIT

# The server cannot pick a port itself. These lie below those that the kernel hands out.
_port=$((20000 + $$ % 10000))
until start_server; do
    grep -q 'in use' .skerry/cache.log && [ $((_port += 1)) -lt 32000 ] ||
        fail 1 "the cache did not start: $(cat .skerry/cache.log)"
done

for _input; do
    [ -d "in/$_input" ] || continue # an optional input that is absent
    { find -L "in/$_input/" -type f -exec sh .skerry/cache-entries.sh {} + || : >.skerry/cache-unread; } |
        "$_family-cli" --tls --cacert .skerry/cache.crt -h "$_address" -p "$_port" --pipe &&
        [ ! -e .skerry/cache-unread ] ||
        fail 1 "the cache could not be filled from the input '$_input': a file may hold 512 MiB, and all must fit in memory"
done

read -r _options <.skerry/cache-options
(umask 077 && echo "rediss://default:$REDISCLI_AUTH@$_host:$_port?$_options" >.skerry/cache-url)

follow "$_server"
_code=$?
cat .skerry/cache.log
fail $((_code ? _code : 1)) "the cache has ended"
