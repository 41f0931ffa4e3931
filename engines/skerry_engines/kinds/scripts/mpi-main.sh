# mpi-main.sh HOSTS RANKS RANKS_PER_HOST PROGRAM...: run mpiexec, and this member's share of the ranks.
. .skerry/common.sh

require mpiexec
require hydra_pmi_proxy
case $SKERRY_HOST in
*:*) fail 1 "MPICH's mpiexec needs an IPv4 address, but this pod's is $SKERRY_HOST" ;;
esac

# mpiexec picks a free port, and prints the command line of each proxy. Rank output comes on its standard error.
# Without -genvnone, this member's environment would replace that of the others.
mpiexec -launcher manual -localhost "$SKERRY_HOST" -hosts "$1" -n "$2" -ppn "$3" -genvnone \
    sh .skerry/mpi-rank.sh >.skerry/mpi-launch &
_mpiexec=$! _ranks=$2
shift 3

# mpiexec would wait for ever for a proxy that gave up on reaching it.
{ sh .skerry/mpi-proxy.sh 0 "$@"; [ $? = 5 ] && kill "$_mpiexec"; } &

follow "$_mpiexec"
_code=$?

# mpiexec's own code mixes in those of the ranks that it killed.
if { read -r _rank _first <.skerry/mpi-failure; } 2>/dev/null; then
    _message="rank $_rank ended with exit code $_first"
    [ -e .skerry/outcome.json ] ||
        echo "{\"format\":1,\"exitCode\":$_first,\"rank\":$_rank,\"message\":\"$_message\"}" >.skerry/outcome.json
    fail "$_first" "$_message"
fi
while IFS= read -r _line; do
    case $_line in
    HYDRA_LAUNCH*) ;;
    *) printf '%s\n' "$_line" >&2 ;;
    esac
done <.skerry/mpi-launch

# mpiexec may give 0 after it has killed ranks.
set -- .skerry/mpi-returned-*
if [ "$_code" = 0 ] && ! { [ -e "$1" ] && [ $# = "$_ranks" ]; }; then
    fail 1 "mpiexec ended some ranks, as it does when one exits without calling MPI_Finalize"
fi
exit "$_code"
