# mpi-proxy.sh NUMBER PROGRAM...: run the proxy that starts this member's ranks.
. .skerry/common.sh

require hydra_pmi_proxy
_number=$1
shift

# Take the proxy's flags from mpiexec. `read` fails on a line that is not yet whole.
find_flags() {
    while read -r _line; do
        case $_line in
        "HYDRA_LAUNCH: "*" --proxy-id $_number")
            _flags="--control-port ${_line#* --control-port }"
            return 0
            ;;
        esac
    done <.skerry/mpi-launch
    return 1
}
until find_flags 2>/dev/null; do
    pause
done

# The program reaches the ranks in their environment: mpiexec would split it at a ":", and limits its length.
SKERRY_ARGUMENTS=0
for _argument; do
    export "SKERRY_ARGUMENT_$((SKERRY_ARGUMENTS += 1))=$_argument"
done
export SKERRY_ARGUMENTS

# Each rank gets a session of its own, and would outlive this process group. So it watches a pipe that only this
# shell holds open. An image with no mkfifo does without, since nothing outlives a container.
if mkfifo ".skerry/mpi-lifeline-$_number" 2>/dev/null; then
    exec 9<>".skerry/mpi-lifeline-$_number" 8<".skerry/mpi-lifeline-$_number"
    export SKERRY_LIFELINE=yes
fi

# Exit code 5 says that mpiexec could not be reached, as happens while a new pod's network is being set up.
for _delay in 0.1 0.2 0.5 1 2 4 8 16 0; do
    hydra_pmi_proxy $_flags 9>&- &
    follow $!
    _code=$?
    [ "$_code" = 5 ] || break
    sleep "$_delay" &
    follow $! || break
done
exit "$_code"
