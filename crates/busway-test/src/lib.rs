//! Test support for Busway.
//!
//! [`conformance`] checks that a transport or a store keeps the promises that Busway rests on.

pub mod conformance;
