# Run one rank, and note it if it is the first to fail.

true 2>/dev/null >".skerry/mpi-started-$PMI_RANK"

# Only variables' names are evaluated here, never their values.
_names= _words= _count=0
while [ $((_count += 1)) -le "$SKERRY_ARGUMENTS" ]; do
    _names="$_names SKERRY_ARGUMENT_$_count"
    _words="$_words \"\$SKERRY_ARGUMENT_$_count\""
done
eval "set -- $_words"
unset SKERRY_ARGUMENTS $_names

if [ "$SKERRY_LIFELINE" ]; then
    (trap '' TERM; read -r _ <&8; kill -KILL 0) &
fi

# SIGTERM goes to the whole process group. The program decides what comes of it.
trap : TERM
(exec "$@") >&2 </dev/null 8<&-
_code=$?
[ "$SKERRY_LIFELINE" ] && kill -KILL $!
[ "$_code" = 0 ] && { true >".skerry/mpi-returned-$PMI_RANK"; exit; }

# With -C the file is written only if it is new.
(set -C && echo "$PMI_RANK $_code" >.skerry/mpi-failure) 2>/dev/null

# A proxy ends a rank by killing its process group, which for one only just forked is still that of the whole member.
# So let the others start first, unless that takes seconds.
_turns=0
while set -- .skerry/mpi-started-* && [ $# -lt "$PMI_SIZE" ] && [ $((_turns += 1)) -le 250 ]; do
    sleep 0.02 2>/dev/null
done

# MPICH lets the other ranks wait for ever for one that exits before MPI_Init, but not for one that is killed.
kill -KILL $$
