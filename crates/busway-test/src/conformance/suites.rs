/// Expands to the tests of a [`TransportFixture`](crate::conformance::TransportFixture), in the
/// modules `transport`, `bus`, `leases` and `bytes`.
///
/// Unless the transport delays events itself, it must double as a store or the fixture supply one.
///
/// Attributes, such as `#[ignore]`, go on every test. The two flags say what the broker can do.
/// Where one is `false` its module is left out, so nothing shows as passed that did not run.
///
/// - `leases_run_out`: a message that is not renewed goes to another worker. It is `false` for a
///   broker that holds a message for as long as the connection lives.
/// - `holds_any_bytes`: a body need not be JSON, and comes back byte for byte.
#[doc(hidden)]
#[macro_export]
macro_rules! __transport_suite {
    (
        $(#[$attribute:meta])*
        $fixture:ty { leases_run_out: $leases:tt, holds_any_bytes: $bytes:tt $(,)? }
    ) => {
        $crate::__transport_tests!(true [$(#[$attribute])* $fixture]);
        $crate::__bus_tests!(true [$(#[$attribute])* $fixture]);
        $crate::__leases_tests!($leases [$(#[$attribute])* $fixture]);
        $crate::__bytes_tests!($bytes [$(#[$attribute])* $fixture]);
    };
}

/// Expands to the tests of a [`StoreFixture`](crate::conformance::StoreFixture), in the module
/// `store`, and in `transactions` if its flag is `true`. Attributes, such as `#[ignore]`, go on
/// every test.
#[doc(hidden)]
#[macro_export]
macro_rules! __store_suite {
    ($(#[$attribute:meta])* $fixture:ty { transactions: $transactions:tt $(,)? }) => {
        $crate::__store_tests!(true [$(#[$attribute])* $fixture]);
        $crate::__transactions_tests!($transactions [$(#[$attribute])* $fixture]);
    };
}

/// Expands to the tests of what a bus does with a store, in the module `stored_bus`.
///
/// It takes a [`TransportFixture`](crate::conformance::TransportFixture) whose transport doubles
/// as a store, or a [`Paired`](crate::conformance::Paired). Attributes, such as `#[ignore]`, go on
/// every test.
#[doc(hidden)]
#[macro_export]
macro_rules! __stored_bus_suite {
    ($(#[$attribute:meta])* $fixture:ty) => {
        $crate::__stored_bus_tests!(true [$(#[$attribute])* $fixture]);
    };
}

/// Expands to the tests of requests, batches, order by key, circuit breakers, renamed messages,
/// pausing and packing, in the module `patterns`.
///
/// It takes what [`stored_bus_suite!`](crate::conformance::stored_bus_suite) takes, with a
/// transport and a store that decline none of these.
#[doc(hidden)]
#[macro_export]
macro_rules! __patterns_suite {
    ($(#[$attribute:meta])* $fixture:ty) => {
        $crate::__patterns_tests!(true [$(#[$attribute])* $fixture]);
    };
}

/// Expands to the tests of fairness, limits by key, priorities, debouncing, unique commands and
/// schedules made at run time, in the module `flow`.
///
/// It takes what [`patterns_suite!`](crate::conformance::patterns_suite) takes.
#[doc(hidden)]
#[macro_export]
macro_rules! __flow_suite {
    ($(#[$attribute:meta])* $fixture:ty) => {
        $crate::__flow_tests!(true [$(#[$attribute])* $fixture]);
    };
}

/// Expands to the tests of tracked jobs, fan-in, history and the list of workers, in the module
/// `tracking`.
///
/// It takes what [`stored_bus_suite!`](crate::conformance::stored_bus_suite) takes.
#[doc(hidden)]
#[macro_export]
macro_rules! __tracking_suite {
    ($(#[$attribute:meta])* $fixture:ty) => {
        $crate::__tracking_tests!(true [$(#[$attribute])* $fixture]);
    };
}

/// Expands to the `bus` and `stored_bus` tests again, in the module `packed`, with senders that pack.
#[doc(hidden)]
#[macro_export]
macro_rules! __packed_suite {
    ($(#[$attribute:meta])* $fixture:ty) => {
        mod packed {
            #[allow(unused_imports)]
            use super::*;

            $crate::__bus_tests!(true [$(#[$attribute])* $crate::conformance::Packed<$fixture>]);
            $crate::__stored_bus_tests!(
                true [$(#[$attribute])* $crate::conformance::Packed<$fixture>]
            );
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __scenario_test {
    ($group:ident $scenario:ident [$(#[$attribute:meta])* $fixture:ty]) => {
        #[test]
        $(#[$attribute])*
        fn $scenario() {
            $crate::conformance::run::<$fixture, _>(
                $crate::conformance::scenarios::$group::$scenario,
            );
        }
    };
}
