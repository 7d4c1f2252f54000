# shellcheck shell=bash
# Process ids are reused, so a pid file also records when its process started,
# and nothing is signalled unless both still match.

# Fails for a zombie too, since a container may have nothing that reaps them.
birth_of() {
    local stat fields
    if [[ -d /proc/self ]]; then
        stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
        read -ra fields <<<"${stat##*) }"
        [[ ${fields[0]} != Z ]] && echo "$(</proc/sys/kernel/random/boot_id)/${fields[19]}"
    else
        [[ $(ps -o stat= -p "$1") != Z* ]] && TZ=UTC LC_ALL=C ps -o lstart= -p "$1" | tr -d ' '
    fi
}

pid_in() {
    cut -d ' ' -f 1 "$1"
}

is_running() {
    local pid birth
    [[ -f $1 ]] && read -r pid birth <"$1" && [[ -n $birth && $(birth_of "$pid") == "$birth" ]]
}

# Holds the lock until this shell exits or takes another.
lock() {
    exec 9>"$1"
    if have flock; then flock 9; fi
}

# launch STEM COMMAND... writes STEM.pid and STEM.log. The command gets a session
# of its own, so that it outlives the terminal, and must not fork away.
launch() {
    local stem=$1 detach=nohup
    shift
    if have setsid; then detach=setsid; fi
    if [[ -f $stem.log ]]; then mv "$stem.log" "$stem.previous.log"; fi
    : >"$stem.log"
    (
        cd "${stem%/*}" || exit
        ulimit -n "$(ulimit -Hn)" 2>/dev/null || true
        exec "$detach" "$@"
    ) </dev/null >>"$stem.log" 2>&1 9>&- &
    echo "$! $(birth_of $!)" >"$stem.pid"
    disown
}

# An open port proves less than the log does: it may be another program's.
await_log() {
    local stem=$1 line=$2 deadline=$((SECONDS + 180))
    while is_running "$stem.pid" && ((SECONDS < deadline)); do
        if grep -qF "$line" "$stem.log"; then return; fi
        sleep 0.1
    done
    return 1
}

await_exit() {
    local deadline=$((SECONDS + 10))
    while is_running "$1"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

# Children die too, as in a real crash: PostgreSQL's would carry on serving.
crash() {
    local pid child
    is_running "$1" || return 0
    pid=$(pid_in "$1")
    kill -STOP "$pid"
    for child in $(pgrep -P "$pid" 2>/dev/null); do
        kill -KILL "$child" 2>/dev/null || true
    done
    kill -KILL "$pid"
    await_exit "$1" || die "process $pid outlived SIGKILL"
}
