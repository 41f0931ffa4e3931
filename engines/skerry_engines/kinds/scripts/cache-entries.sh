# cache-entries.sh FILE...: print the commands that store these files of `in/`, in Redis's protocol.
LC_ALL=C # so that lengths count bytes

for _file; do
    _key=${_file#in/}
    _size=$(wc -c <"$_file") || exit
    printf '*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n' "${#_key}" "$_key" "$((_size))"
    cat "$_file" || exit
    printf '\r\n'
done
