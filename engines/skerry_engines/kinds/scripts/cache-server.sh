# cache-server.sh MEMORY INPUT...: run the server, fill it from the inputs, and then say where it is.
. .skerry/common.sh

# Until the cache is filled no program runs, so the outcome is this script's to leave. It heads the stage's message.
give_up() {
    echo "{\"format\":1,\"exitCode\":$1,\"message\":\"$2\"}" >.skerry/outcome.json
    fail "$@"
}

# The first line of the input, as far as JSON takes it unescaped.
first_line() {
    read -r _line
    printf '%s' "${_line%%[\"\\[:cntrl:]]*}"
}

_family=redis
command -v valkey-server >/dev/null && _family=valkey
command -v "$_family-server" >/dev/null || give_up 127 "a cache needs 'valkey-server' or 'redis-server' on the PATH"
command -v "$_family-cli" >/dev/null || give_up 127 "a cache needs '$_family-cli' on the PATH"
"$_family-cli" --tls --version >/dev/null 2>&1 || give_up 127 "a cache needs TLS, but '$_family-cli' was built without it"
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
    grep -q 'in use' .skerry/cache.log && [ $((_port += 1)) -lt 32000 ] && continue
    cat .skerry/cache.log
    give_up 1 "the cache did not start"
done

for _input; do
    [ -d "in/$_input" ] || continue # an optional input that is absent
    {
        { find -L "in/$_input/" -type f -exec sh .skerry/cache-entries.sh {} + || : >.skerry/cache-unread; } |
            "$_family-cli" --tls --cacert .skerry/cache.crt -h "$_address" -p "$_port" --pipe
    } 2>.skerry/cache-errors && [ ! -e .skerry/cache-unread ] && continue
    cat .skerry/cache-errors >&2
    _cause=$(first_line <.skerry/cache-errors)
    _limits="A file may hold 512 MiB, and all must fit in 80% of resources.memory"
    give_up 1 "the cache could not be filled from the input '$_input': ${_cause%.}. $_limits"
done

read -r _options <.skerry/cache-options
(umask 077 && echo "rediss://default:$REDISCLI_AUTH@$_host:$_port?$_options" >.skerry/cache-url)

follow "$_server"
_code=$?
cat .skerry/cache.log
fail $((_code ? _code : 1)) "the cache has ended"
