//! What is particular to Redis, on servers that each test starts for itself.
#![cfg(test)]

mod access;
mod backlogs;
mod cluster;
mod failover;
mod fixture;
mod footprint;
mod full;
mod key_order;
mod lines;
mod order;
mod replies;
mod server;
mod sizes;
mod standby;
mod trouble;
mod wire_format;
