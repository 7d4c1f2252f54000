# shellcheck shell=bash disable=SC2154 # scripts/brokers sets the shared variables.

rabbitmq_debian_package() { echo rabbitmq-server; }
# The one in /usr/sbin switches to the system service's user and folder.
rabbitmq_debian_server() { echo /usr/lib/rabbitmq/bin/rabbitmq-server; }
rabbitmq_conda_package() { echo 'rabbitmq-server=4.2'; }
rabbitmq_port() { echo "$base"; }
rabbitmq_ready_line() { echo 'Server startup complete'; }
rabbitmq_variable() { echo "AMQP_URL=amqp://busway:$1@127.0.0.1:$(rabbitmq_port)/%2f"; }

rabbitmq_create() {
    echo '[rabbitmq_management].' >"$dir/enabled_plugins"
    : >"$dir/rabbitmq-env.conf"
    cat >"$dir/rabbitmq.conf" <<CONFIG
listeners.tcp.1 = 127.0.0.1:$(rabbitmq_port)
default_user = busway
default_pass = $1
management.tcp.ip = 127.0.0.1
management.tcp.port = $(($(rabbitmq_port) + 10000))
management.disable_stats = true
management_agent.disable_metrics_collector = true
CONFIG
    if [[ -n $config ]]; then cat "$config" >>"$dir/rabbitmq.conf"; fi
    if [[ -n $join ]]; then rabbitmq_join; fi
}

# The nodes of a cluster share the first one's cookie and epmd.
rabbitmq_join() {
    cp -p "$state_root/$join-rabbitmq/.erlang.cookie" "$dir"
    echo "$join" >"$dir/joined"
    cat >>"$dir/rabbitmq.conf" <<CONFIG
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = busway-$join@localhost
CONFIG
}

# Every path is set, so that nothing is shared with a system-wide RabbitMQ.
rabbitmq_environment() {
    local first=$base
    if [[ -f $dir/joined ]]; then first=$(<"$dir/joined"); fi
    export HOME=$dir PATH=$bin:$PATH
    export RABBITMQ_NODENAME=busway-$base@localhost
    export RABBITMQ_CONF_ENV_FILE=$dir/rabbitmq-env.conf
    export RABBITMQ_CONFIG_FILE=$dir/rabbitmq.conf
    export RABBITMQ_ADVANCED_CONFIG_FILE=$dir/advanced.config
    export RABBITMQ_ENABLED_PLUGINS_FILE=$dir/enabled_plugins
    export RABBITMQ_MNESIA_BASE=$dir/data
    export RABBITMQ_PID_FILE=$dir/rabbitmq.pid
    export RABBITMQ_LOG_BASE=$dir RABBITMQ_LOGS=-
    export RABBITMQ_DIST_PORT=$((base + 3))
    export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$((first + 4))
    # The default range has room for only eleven rabbitmqctl calls at once.
    export RABBITMQ_CTL_DIST_PORT_MIN=0 RABBITMQ_CTL_DIST_PORT_MAX=0
    # Erlang would listen on every interface, and spin while idle.
    export ERL_FLAGS='-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none'
}

rabbitmq_start() (
    rabbitmq_environment
    # Left to Erlang, epmd would become a daemon whose process id nobody knows.
    [[ -f $dir/joined ]] || is_running "$dir/epmd.pid" || launch "$dir/epmd" epmd
    # With this variable the start script execs the server instead of forking it.
    RABBITMQ_ALLOW_INPUT=1 launch "$dir/server" "$bin/rabbitmq-server" -noinput
)

rabbitmq_stop() {
    crash "$dir/server.pid"
    crash "$dir/epmd.pid"
}

rabbitmq_ctl() (
    rabbitmq_environment
    exec "$bin/rabbitmqctl" "$@"
)
