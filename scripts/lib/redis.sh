# shellcheck shell=bash disable=SC2154 # scripts/brokers sets the shared variables.

redis_debian_package() { echo redis-server; }
redis_debian_server() { echo /usr/bin/redis-server; }
redis_conda_package() { echo 'redis-server=8'; }
redis_port() { echo $((base + 1)); }
redis_ready_line() { echo 'Ready to accept connections'; }
redis_variable() { echo "REDIS_URL=redis://default:$1@127.0.0.1:$("${name}_port")"; }

# Under `appendfsync everysec`, SIGKILL can lose a write that was acknowledged.
redis_create() {
    cat >"$dir/server.conf" <<CONFIG
bind 127.0.0.1
port $("${name}_port")
requirepass $1
save ""
appendonly yes
appendfsync always
CONFIG
}

redis_start() { launch "$dir/server" "$bin/$name-server" "$dir/server.conf"; }
redis_stop() { crash "$dir/server.pid"; }

valkey_debian_server() { :; }
valkey_conda_package() { echo valkey-server; }
valkey_port() { echo $((base + 5)); }
valkey_ready_line() { redis_ready_line; }
valkey_variable() { redis_variable "$@"; }
valkey_create() { redis_create "$@"; }
valkey_start() { redis_start; }
valkey_stop() { redis_stop; }
