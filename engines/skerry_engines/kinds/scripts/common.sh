# Shared by the start-up scripts, which keep to POSIX sh and its built-in commands.
# Their variables start with an underscore, so as not to overwrite any of the stage's environment.

# A container's first process gets no signal that it does not ask for. Until there is a program to tell, just end.
trap 'exit 143' TERM

# Where the engine's own servers listen. On a laptop that is loopback, even if the program is told another address.
_address=${SKERRY_ENGINE_HOST:-$SKERRY_HOST}

# The address as a URL holds it.
case $_address in
*:*) _host="[$_address]" ;;
*) _host=$_address ;;
esac

fail() {
    echo "skerry: $2" >&2
    exit "$1"
}

require() {
    command -v "$1" >/dev/null || fail 127 "this kind of engine needs '$1', which is not on the PATH"
}

# One turn of waiting for a file that another member writes.
pause() {
    sleep 0.02 2>/dev/null
    # Listing the folder makes an NFS client forget that the file was missing.
    : .skerry/*
}

# Wait for a background process and return its exit code, passing SIGTERM on to it.
follow() {
    trap "_interrupted=yes; kill $1 2>/dev/null" TERM
    while :; do
        _interrupted=
        wait "$1"
        _code=$?
        [ "$_interrupted" ] && [ "$_code" -gt 128 ] && kill -0 "$1" 2>/dev/null || return "$_code"
    done
}
