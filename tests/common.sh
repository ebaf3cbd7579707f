# Shared by the shell tests, which run in a folder of their own.
set -eu
rewrite=$BUILD/rewrite
export REWRITE="$rewrite"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# exits STATUS COMMAND...: leaves the command's output in ./out and ./err.
exits() {
    want=$1
    shift
    got=0
    "$@" >out 2>err || got=$?
    [ "$got" = "$want" ] || fail "$* exits with $got, not $want: $(cat err)"
}

has() {
    grep -qF -- "$2" "$1" || fail "$1 lacks '$2': $(head -c 600 "$1")"
}
