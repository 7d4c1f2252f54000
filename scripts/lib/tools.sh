# shellcheck shell=bash
# Programs beside the brokers that some tests and checks need.

has_chromium() { have "${CHROMIUM:-chromium}"; }

# Exports PYTHON if some interpreter has the clients that examples/python uses.
has_python() {
    local python
    for python in ${PYTHON:-} python3 /usr/bin/python3; do
        if "$python" -c 'import pika, psycopg, redis' 2>/dev/null; then
            export PYTHON=$python
            return
        fi
    done
    false
}

has_pgbouncer() { have pgbouncer || [[ -x /usr/sbin/pgbouncer ]]; }

# Where there is no apt, the tests that lack a program show as skipped.
install_tools() {
    local packages=()
    has_chromium || packages+=(chromium)
    has_python || packages+=(python3-pika python3-psycopg python3-redis)
    has_pgbouncer || packages+=(pgbouncer)
    have openssl || packages+=(openssl)
    [[ -e /usr/share/zoneinfo/Europe/Paris ]] || packages+=(tzdata)
    if ((${#packages[@]})) && have apt-get; then apt_install "${packages[@]}"; fi
}

can_build_book() { { have mdbook && have lychee; } || find_conda >/dev/null; }

# Puts mdbook and lychee on PATH. Debian has neither, and building them takes minutes.
install_book_tools() {
    # shellcheck disable=SC2034 # conda_prefix reads these.
    local name=book repo=$PWD prefix
    if have mdbook && have lychee; then return; fi
    prefix=$(conda_prefix)
    if [[ ! -f $prefix/.complete ]]; then conda_install mdbook=0.5 lychee=0.23; fi
    PATH=$prefix/bin:$PATH
}
