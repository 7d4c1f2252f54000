//! What is the core's alone, on the memory transport.
//!
//! The clock is paused, so a sleep returns once all that can happen in that time has happened.

#![cfg(test)]

mod boxed_messages;
mod breaker;
mod buffer;
mod capabilities;
mod coalescing;
mod derives;
mod failed_sends;
mod flow;
mod handlers;
mod health;
mod layer_calls;
mod layers;
mod limits;
mod logs;
mod long_delays;
mod middleware;
mod missing_store;
mod pressure;
mod properties;
mod records;
mod recurring;
mod routing;
mod saga_waits;
mod send_layers;
mod shutdown;
mod start;
mod support;
mod suspects;
mod tracking;
mod wire_format;
mod wire_names;
