//! Test support for Busway.
//!
//! [`Harness`] runs an application's handlers with no broker, on a virtual clock, and
//! [`Simulation`] runs them over many seeds while things go wrong. [`TestContext`] is for calling
//! one handler directly.
//!
//! [`conformance`] checks that a transport or a store keeps the promises that Busway rests on.
//! [`tap`] wraps a real one, to watch its calls or to break them.

pub mod conformance;
mod harness;
mod simulation;
pub mod tap;

pub use harness::{Attempt, Dead, Flow, Harness, TestContext};
pub use simulation::{Run, Simulation, Simulator};

#[cfg(doctest)]
#[doc = include_str!("../../../book/src/testing.md")]
mod book {}
