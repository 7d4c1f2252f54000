//! Transactions, the outbox and sagas. One scenario to a file, named as the sentence that it checks.

/// Makes a module for each set-up, with a test for each of the scenarios that follow it.
macro_rules! tests {
    ($name:ident: $($setup:ident),+ => $scenarios:tt) => {
        mod $name {
            $(set_up!($setup $scenarios);)+
        }
    };
    ($name:ident: $($setup:ident),+; slow: $($slow:ident),+ => $scenarios:tt) => {
        mod $name {
            use super::*;

            $(set_up!($setup $scenarios);)+

            mod slow {
                $(set_up!($slow $scenarios);)+
            }
        }
    };
}

/// Names the fixture of each set-up, and what it needs. A broker's name alone means that broker
/// with PostgreSQL as the store.
macro_rules! set_up {
    (memory $scenarios:tt) => {
        set_up!(memory: Paired<Memory, Database>, ignore = "needs DATABASE_URL", $scenarios);
    };
    (rabbitmq $scenarios:tt) => {
        set_up!(rabbitmq: Paired<Vhost, Database>, ignore = "needs AMQP_URL and DATABASE_URL", $scenarios);
    };
    (redis $scenarios:tt) => {
        set_up!(redis: Paired<Prefix, Database>, ignore = "needs REDIS_URL and DATABASE_URL", $scenarios);
    };
    (pgmq $scenarios:tt) => {
        set_up!(pgmq: Database, ignore = "needs DATABASE_URL", $scenarios);
    };
    (pgbouncer $scenarios:tt) => {
        set_up!(pgbouncer: Pooler, ignore = "needs PostgreSQL's and PgBouncer's programs", $scenarios);
    };
    (memory_alone $scenarios:tt) => {
        set_up!(memory_alone: Memory, cfg(test), $scenarios);
    };
    (rabbitmq_alone $scenarios:tt) => {
        set_up!(rabbitmq_alone: Vhost, ignore = "needs AMQP_URL", $scenarios);
    };
    (redis_alone $scenarios:tt) => {
        set_up!(redis_alone: Prefix, ignore = "needs REDIS_URL", $scenarios);
    };
    ($setup:ident: $fixture:ty, $attribute:meta, [$($scenario:ident,)+]) => {
        mod $setup {
            use crate::transactions::fixtures::*;

            $(#[test]
            #[$attribute]
            fn $scenario() {
                run::<$fixture, _>(|rig| Box::pin(super::super::$scenario::run(rig)));
            })+
        }
    };
}

mod outbox;
mod sagas;
mod start;
mod support;
mod tx;

use support::prelude;

mod fixtures {
    pub(super) use busway_test::conformance::{Paired, run};

    pub(super) use super::support::pooler::Pooler;
    pub(super) use crate::{memory::Memory, pgmq::Database, rabbitmq::Vhost, redis::Prefix};
}
