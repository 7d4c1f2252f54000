# shellcheck shell=bash disable=SC2154 # scripts/brokers sets the shared variables.

postgres_debian_package() { echo postgresql; }
postgres_debian_server() { printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1; }
postgres_conda_package() { echo 'postgresql=18'; }
postgres_port() { echo $((base + 2)); }
postgres_ready_line() { echo 'database system is ready to accept connections'; }
postgres_variable() { echo "DATABASE_URL=postgres://busway:$1@127.0.0.1:$(postgres_port)/busway"; }

# PostgreSQL refuses to run as root. Unlike runuser, setpriv keeps the process id.
postgres_choose_user() {
    postgres_user='' as_postgres=(env LC_ALL=C)
    ((EUID == 0)) || return 0
    postgres_user=$(id -un postgres 2>/dev/null) || postgres_user=nobody
    as_postgres+=(setpriv --reuid "$postgres_user" --regid "$(id -g "$postgres_user")" --clear-groups)
}

postgres_can_read() {
    postgres_choose_user
    "${as_postgres[@]}" test -x "$1"
}

# The busway role is no superuser, as on a managed server. It has pg_signal_backend
# because a forced DROP DATABASE may have to end an autovacuum worker.
# It may create roles, so that tests can run as one that owns nothing.
postgres_create() (
    postgres_can_read "$state_root" || die "PostgreSQL's user cannot reach $state_root; set TMPDIR"
    mkdir -m 700 "$dir/data"
    if [[ -n $postgres_user ]]; then
        chown "$postgres_user" "$dir/data"
        chgrp "$(id -g "$postgres_user")" "$dir"
        chmod 710 "$dir"
    fi
    if [[ -n $tls ]]; then tls=$(cd "$tls" && pwd); fi
    cd "$dir" || exit
    umask 077

    "${as_postgres[@]}" "$bin/initdb" --pgdata "$dir/data" --username postgres --no-sync \
        --encoding UTF8 --locale C --auth-local reject --auth-host reject >/dev/null
    # A debug build spends half a second on each SCRAM login, which was most of the tests' time.
    # So only the servers that test TLS ask for one.
    local login=password
    if [[ -n $tls ]]; then login=scram-sha-256; fi
    echo "host all all 127.0.0.1/32 $login" >data/pg_hba.conf
    cat >>data/postgresql.conf <<CONFIG
listen_addresses = '127.0.0.1'
port = $(postgres_port)
unix_socket_directories = ''
max_connections = 400
CONFIG
    if [[ -n $tls ]]; then
        "${as_postgres[@]}" tee data/server.crt <"$tls/server.pem" >/dev/null
        "${as_postgres[@]}" tee data/server.key <"$tls/server.key" >/dev/null
        echo 'ssl = on' >>data/postgresql.conf
        if [[ -f $tls/ca.pem ]]; then
            "${as_postgres[@]}" tee data/ca.crt <"$tls/ca.pem" >/dev/null
            echo "ssl_ca_file = 'ca.crt'" >>data/postgresql.conf
        fi
    fi
    "${as_postgres[@]}" "$bin/postgres" --single -D "$dir/data" \
        -c exit_on_error=on -c log_checkpoints=off postgres >/dev/null <<SQL
ALTER ROLE postgres PASSWORD '$1'
CREATE ROLE busway LOGIN CREATEDB CREATEROLE PASSWORD '$1' IN ROLE pg_signal_backend
CREATE DATABASE busway OWNER busway
SQL
)

postgres_start() {
    postgres_choose_user
    # The server is known to be dead, but would take a reused id for itself.
    rm -f "$dir/data/postmaster.pid"
    launch "$dir/server" "${as_postgres[@]}" "$bin/postgres" -D "$dir/data"
}

# SIGQUIT is as quick as SIGKILL, and frees the shared memory.
postgres_stop() {
    is_running "$dir/server.pid" || return 0
    kill -QUIT "$(pid_in "$dir/server.pid")"
    await_exit "$dir/server.pid" || crash "$dir/server.pid"
}
