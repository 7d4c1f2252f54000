# shellcheck shell=bash
# Messages go to standard error, because callers evaluate standard output.

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}
