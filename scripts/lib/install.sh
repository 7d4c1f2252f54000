# shellcheck shell=bash disable=SC2154 # scripts/brokers sets the shared variables.

# conda-forge has no PgBouncer and no NATS server.
wants_debian() {
    ! $newer || [[ $name == pgbouncer || $name == nats ]]
}

# Prints the folder that holds the selected broker's programs, if there is one.
find_programs() {
    local system local_bin
    system=$("${name}_debian_server")
    local_bin=$(conda_prefix)/bin
    if wants_debian && [[ -x $system ]]; then
        dirname "$system"
    elif { $newer || ! have apt-get; } && [[ -f $local_bin/../.complete ]]; then
        echo "$local_bin"
    fi
}

install_missing() (
    local broker packages=()
    lock "$state_root/install.lock"
    for broker; do
        select_broker "$broker"
        if [[ -n $bin ]]; then
            continue
        elif wants_debian && have apt-get; then
            packages+=("$("${name}_debian_package")")
        else
            conda_install "$("${name}_conda_package")"
        fi
    done
    if ((${#packages[@]})); then apt_install "${packages[@]}" 9>&-; fi
)

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_install() (
    local service new_services=()
    ((EUID == 0)) || have sudo || die "as root, install these packages: $*"
    say "installing with apt-get: $*"

    # Services that the machine already had are not ours to disable.
    for service in rabbitmq-server epmd redis-server postgresql pgbouncer nats-server; do
        service_exists "$service" || new_services+=("$service")
    done

    # Debian starts a service as it installs it, unless this policy forbids it.
    policy=/usr/sbin/policy-rc.d own_policy=false
    trap 'if $own_policy; then as_root rm -f "$policy"; fi
        disable_services ${new_services[@]+"${new_services[@]}"}' EXIT
    if [[ ! -e $policy ]]; then
        own_policy=true
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod 755 "$policy"
    fi

    as_root apt-get update -qq || say "apt-get update failed; trying the lists at hand"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "$@" >/dev/null
)

service_exists() {
    [[ -e /etc/init.d/$1 || -e /lib/systemd/system/$1.service ]]
}

disable_services() {
    local service unit
    for service; do
        if [[ -e /etc/init.d/$service ]]; then
            as_root invoke-rc.d --quiet "$service" stop >/dev/null 2>&1 || true
            as_root update-rc.d "$service" disable
        fi
        for unit in "$service.socket" "$service.service"; do
            if ! have systemctl || [[ ! -e /lib/systemd/system/$unit ]]; then continue; fi
            if [[ -d /run/systemd/system ]]; then as_root systemctl stop "$unit"; fi
            as_root systemctl --quiet disable "$unit"
        done
    done
}

conda_prefix() {
    if [[ $name == postgres ]] && ! postgres_can_read "$repo"; then
        echo "$state_root/programs/$name"
    else
        echo "$repo/.brokers/$name"
    fi
}

find_conda() { command -v micromamba || command -v mamba || command -v conda; }

conda_install() {
    local conda prefix
    conda=$(find_conda) || die "installing $* needs micromamba, mamba or conda"
    prefix=$(conda_prefix)
    say "installing $* from conda-forge into $prefix"

    # The postgres user has to be able to run what root installs.
    umask 022
    rm -rf "$prefix"
    mkdir -p "${prefix%/*}"
    echo '*' >"${prefix%/*}/.gitignore"
    "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
    touch "$prefix/.complete"
}
