# shellcheck shell=bash disable=SC2154 # scripts/brokers sets the shared variables.

pgbouncer_debian_package() { echo pgbouncer; }
pgbouncer_debian_server() { echo /usr/sbin/pgbouncer; }
pgbouncer_conda_package() { echo pgbouncer; }
pgbouncer_port() { echo $((base + 6)); }
pgbouncer_ready_line() { echo 'process up'; }
pgbouncer_variable() { echo "PGBOUNCER_URL=postgres://busway:$(pgbouncer_password)@127.0.0.1:$(pgbouncer_port)/busway"; }
pgbouncer_password() { cat "$state_root/$base-postgres/password"; }

# Few backends, taken in turn, show up a client that counts on keeping one.
pgbouncer_create() {
    [[ -f $state_root/$base-postgres/password ]] || die "start postgres before pgbouncer"
    echo "\"busway\" \"$(pgbouncer_password)\"" >"$dir/users"
    cat >"$dir/pgbouncer.ini" <<CONFIG
[databases]
* = host=127.0.0.1 port=$(postgres_port)

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(pgbouncer_port)
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/users
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
max_client_conn = 1000
CONFIG
    postgres_choose_user
    if [[ -n $postgres_user ]]; then
        chgrp -R "$(id -g "$postgres_user")" "$dir"
        chmod -R g+rX "$dir"
    fi
}

pgbouncer_start() {
    postgres_choose_user
    launch "$dir/server" "${as_postgres[@]}" "$bin/pgbouncer" "$dir/pgbouncer.ini"
}

pgbouncer_stop() {
    crash "$dir/server.pid"
}
