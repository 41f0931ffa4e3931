# Run one rank, and note it if it is the first to fail.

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
[ "$_code" = 0 ] && exit

# With -C the file is written only if it is new.
(set -C && echo "$PMI_RANK $_code" >.skerry/mpi-failure) 2>/dev/null

# MPICH lets the other ranks wait for ever for one that exits before MPI_Init, but not for one that is killed.
kill -KILL $$
