//! The NATS transport on real servers. `scripts/brokers up nats` gives `NATS_URL`, and installs
//! the `nats-server` that some of these tests start for themselves.

mod fixture;
mod limits;
mod own_server;
mod receiving;
mod security;
mod support;

use busway_test::conformance::{patterns_suite, transport_suite};
use fixture::WithStore;

transport_suite! {
    #[ignore = "needs NATS at NATS_URL"]
    WithStore { leases_run_out: true, holds_any_bytes: true }
}
patterns_suite!(
    #[ignore = "needs NATS at NATS_URL"]
    WithStore
);

mod slow {
    mod cluster;
    mod competing;

    use busway_test::conformance::{flow_suite, packed_suite, stored_bus_suite, tracking_suite};

    use super::WithStore;

    stored_bus_suite!(
        #[ignore = "needs NATS at NATS_URL"]
        WithStore
    );
    flow_suite!(
        #[ignore = "needs NATS at NATS_URL"]
        WithStore
    );
    tracking_suite!(
        #[ignore = "needs NATS at NATS_URL"]
        WithStore
    );
    packed_suite!(
        #[ignore = "needs NATS at NATS_URL"]
        WithStore
    );
}
