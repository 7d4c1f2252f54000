# shellcheck shell=bash disable=SC2154 # scripts/brokers sets the shared variables.

nats_debian_package() { echo nats-server; }
nats_debian_server() { echo /usr/sbin/nats-server; }
nats_conda_package() { echo nats-server; }
nats_port() { echo $((base + 7)); }
nats_ready_line() { echo 'Server is ready'; }
nats_variable() { echo "NATS_URL=nats://busway:$1@127.0.0.1:$(nats_port)"; }

# The default max_payload is 1 MB, and Busway's largest body is 8 MiB before its headers.
nats_create() {
    cat >"$dir/server.conf" <<CONFIG
listen: "127.0.0.1:$(nats_port)"
max_payload: 9MB
authorization { user: busway, password: "$1" }
jetstream { store_dir: "$dir/data" }
CONFIG
}

nats_start() { launch "$dir/server" "$bin/nats-server" --config "$dir/server.conf"; }
nats_stop() { crash "$dir/server.pid"; }
