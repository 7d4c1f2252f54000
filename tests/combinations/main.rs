//! Checks the twelve guarantees on endpoints, workloads and faults that are drawn from a seed.
//!
//! | Module | Holds |
//! |---|---|
//! | `case` | What a seed draws |
//! | `options` | What an endpoint may be given, one to a file, each with its own promise |
//! | `workload` | The messages, and how their handlers behave |
//! | `faults` | What goes wrong meanwhile, one to a file |
//! | `checks` | The guarantees |
//! | `stage` | What runs a case, in memory on a virtual clock or on real servers |
//! | `search` | Trying many seeds, and shrinking a case that fails |
//! | `regressions` | Cases that once failed |
//! | `teeth` | Brokers that cheat, which the checks must catch |
//!
//! A feature joins with a file in `options` or `faults`, and a line in that module's `ALL`.
//! `BUSWAY_SEED=17` runs one seed, and `BUSWAY_SEED=0..5000` a range of them.

mod case;
mod checks;
mod dice;
mod faults;
mod options;
mod regressions;
mod search;
mod stage;
mod teeth;
mod workload;

use stage::Servers;

#[test]
fn the_guarantees_hold_in_simulation() {
    search::try_seeds(Servers::Simulated, 0..250);
}

mod slow {
    use super::stage::Server::{Postgres, RabbitMq, Redis};
    use super::*;

    #[test]
    #[ignore = "needs RabbitMQ at AMQP_URL and PostgreSQL at DATABASE_URL"]
    fn the_guarantees_hold_on_rabbitmq_with_postgres() {
        search::try_seeds(Servers::Real { broker: RabbitMq, store: Postgres }, 0..8);
    }

    #[test]
    #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
    fn the_guarantees_hold_on_rabbitmq_with_redis() {
        search::try_seeds(Servers::Real { broker: RabbitMq, store: Redis }, 8..16);
    }

    #[test]
    #[ignore = "needs Redis at REDIS_URL"]
    fn the_guarantees_hold_on_redis() {
        search::try_seeds(Servers::Real { broker: Redis, store: Redis }, 16..24);
    }

    #[test]
    #[ignore = "needs Redis at REDIS_URL and PostgreSQL at DATABASE_URL"]
    fn the_guarantees_hold_on_redis_with_postgres() {
        search::try_seeds(Servers::Real { broker: Redis, store: Postgres }, 24..32);
    }

    #[test]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    fn the_guarantees_hold_on_pgmq() {
        search::try_seeds(Servers::Real { broker: Postgres, store: Postgres }, 32..40);
    }
}
