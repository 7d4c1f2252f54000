//! Runs the examples as the README says to. All but `hello` check themselves.

#![cfg(test)]

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

fn example(name: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch what cargo sets for a test, and would run again.
    for (variable, _) in env::vars_os() {
        let text = variable.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(variable);
        }
    }
    cargo.args(["run", "--quiet", "--example", name, "--"]);
    cargo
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
#[ignore = "needs AMQP_URL, REDIS_URL and DATABASE_URL"]
fn seat_hold_is_right_on_each_broker_and_store() {
    let [amqp, redis, postgres] =
        &["AMQP_URL", "REDIS_URL", "DATABASE_URL"].map(|name| env::var(name).expect(name));
    for (broker, store) in [(amqp, redis), (amqp, postgres), (redis, redis), (postgres, postgres)] {
        assert_passes(example("seat_hold").args(["--url", broker, "--store", store]));
    }
}
