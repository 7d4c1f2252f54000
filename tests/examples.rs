//! Runs the examples as the README says to. All but `hello`, `service` and the tutorial's
//! check themselves.

#![cfg(test)]

extern crate self as shop;

#[path = "../examples/tutorial/shop/lib.rs"]
#[allow(dead_code, reason = "the tutorial's programs use the rest")]
mod library;
#[path = "../examples/tutorial/check.rs"]
mod tutorial;
#[path = "../examples/tutorial/tests.rs"]
mod tutorials_own_tests;

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use library::*;

/// `cargo test` builds the examples too, unless it is told to build only some targets.
fn example(name: &str) -> Command {
    let this_test = env::current_exe().unwrap();
    let mut paths = this_test.ancestors().map(|folder| folder.join("examples").join(name));
    Command::new(paths.find(|path| path.is_file()).expect("run `cargo build --examples` first"))
}

fn assert_passes(example: &mut Command) {
    let output = example.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_readmes_program_is_hello_and_greets_the_world() {
    let program = include_str!("../examples/hello.rs");
    assert!(include_str!("../README.md").contains(&format!("```rust,no_run\n{program}```")));
    assert!(program.lines().count() <= 15);

    let mut hello = example("hello").stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(hello.stdout.take().unwrap()).lines().next();
    hello.kill().unwrap();
    hello.wait().unwrap();
    assert_eq!(greeting.unwrap().unwrap(), "Hello, world!");
}

#[test]
fn orders_and_seat_hold_are_right_in_memory() {
    assert_passes(&mut example("orders"));
    assert_passes(&mut example("seat_hold"));
}

#[test]
fn the_middleware_examples_are_right() {
    assert_passes(&mut example("rate_limit"));
    assert_passes(&mut example("tenant"));
}

#[test]
#[ignore = "needs AMQP_URL, REDIS_URL and DATABASE_URL"]
fn seat_hold_is_right_on_each_broker_and_store() {
    let [amqp, redis, postgres] =
        &["AMQP_URL", "REDIS_URL", "DATABASE_URL"].map(|name| env::var(name).expect(name));
    for (broker, store) in [(amqp, redis), (amqp, postgres), (redis, redis), (postgres, postgres)] {
        assert_passes(example("seat_hold").args(["--url", broker, "--store", store]));
    }
}

#[test]
#[ignore = "needs AMQP_URL, REDIS_URL and DATABASE_URL"]
fn orders_bank_and_booking_are_right_on_each_broker() {
    let store = env::var("DATABASE_URL").expect("DATABASE_URL");
    for broker in ["AMQP_URL", "REDIS_URL", "DATABASE_URL"] {
        let url = env::var(broker).expect(broker);
        assert_passes(example("orders").args(["--url", &url, "--orders", "300"]));
        for name in ["bank", "booking"] {
            assert_passes(example(name).args(["--url", &url, "--store", &store]));
        }
    }
}

/// Runs the `service` example on a broker until `check` is done, and then stops it by signal.
fn with_service(url: &str, check: impl FnOnce(&str)) {
    let arguments = ["--url", url, "--listen", "127.0.0.1:0"];
    let mut service =
        KillOnDrop(example("service").args(arguments).stdout(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(service.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    check(line.strip_prefix("listening on ").unwrap());
    service.terminate();
    assert!(service.0.wait().unwrap().success());
}

struct KillOnDrop(Child);

impl KillOnDrop {
    fn terminate(&self) {
        assert_passes(Command::new("kill").args(["-TERM", &self.0.id().to_string()]));
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn the_service_reports_its_health_and_metrics_and_stops_on_sigterm() {
    with_service("memory:", |address| {
        let get = |path| {
            ureq::get(format!("{address}{path}"))
                .call()
                .unwrap()
                .body_mut()
                .read_to_string()
                .unwrap()
        };
        assert_eq!(
            ureq::post(format!("{address}/greetings/world")).send_empty().unwrap().status(),
            202
        );

        let labels = r#"endpoint="greeter",type="greeter.greet",handler="default""#;
        let handled = format!(r#"busway_attempts_total{{{labels},outcome="handled"}} 1"#);
        let mut scrapes = (0..6000).map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            get("/metrics")
        });
        let metrics = scrapes.find(|metrics| metrics.contains(&handled)).unwrap();
        assert!(metrics.contains(&format!("busway_attempts_running{{{labels}}} 0")));
        assert!(metrics.contains(&format!("busway_attempt_duration_seconds_count{{{labels}}} 1")));
        assert!(metrics.contains(r#"busway_sends_total{outcome="no-subscriber"} 1"#));
        assert_eq!([get("/healthz"), get("/livez")], ["greeter: consuming\n"; 2]);
    });
}

#[test]
#[ignore = "needs AMQP_URL, REDIS_URL, DATABASE_URL, and at PYTHON one with the example's requirements"]
fn python_exchanges_a_command_and_an_event_with_the_service_on_each_broker() {
    for broker in ["AMQP_URL", "REDIS_URL", "DATABASE_URL"] {
        let url = env::var(broker).expect(broker);
        with_service(&url, |_| {
            let mut python = Command::new(env::var("PYTHON").expect("PYTHON"));
            let output =
                python.args(["examples/python/exchange.py", &url, "Zoë"]).output().unwrap();
            let complaint = String::from_utf8_lossy(&output.stderr);
            assert_eq!(String::from_utf8_lossy(&output.stdout), "Hello, Zoë!\n", "{complaint}");
        });
    }
}

mod slow {
    use super::*;

    fn sqlite_in(folder: &tempfile::TempDir) -> String {
        format!("sqlite://{}", folder.path().join("bus.db").display())
    }

    #[test]
    #[ignore = "needs NATS_URL and DATABASE_URL"]
    fn the_examples_are_right_on_nats_and_sqlite() {
        let [nats, postgres] = ["NATS_URL", "DATABASE_URL"].map(|name| env::var(name).expect(name));
        let folder = tempfile::tempdir().unwrap();
        let sqlite = sqlite_in(&folder);
        for (broker, store) in [(&nats, &postgres), (&sqlite, &sqlite)] {
            assert_passes(example("orders").args(["--url", broker, "--orders", "300"]));
            assert_passes(example("bank").args(["--url", broker, "--store", &postgres]));
            for name in ["seat_hold", "booking"] {
                assert_passes(example(name).args(["--url", broker, "--store", store]));
            }
        }
    }

    #[test]
    #[ignore = "needs AMQP_URL, NATS_URL, REDIS_URL and DATABASE_URL"]
    fn webhooks_keeps_its_limits_on_each_broker() {
        assert_passes(&mut example("webhooks"));
        let [amqp, nats, redis, postgres] = &["AMQP_URL", "NATS_URL", "REDIS_URL", "DATABASE_URL"]
            .map(|name| env::var(name).expect(name));
        let folder = tempfile::tempdir().unwrap();
        let sqlite = &sqlite_in(&folder);
        for (broker, store) in [
            (amqp, redis),
            (nats, postgres),
            (redis, redis),
            (postgres, postgres),
            (sqlite, sqlite),
        ] {
            assert_passes(example("webhooks").args(["--url", broker, "--store", store]));
        }
    }
}
