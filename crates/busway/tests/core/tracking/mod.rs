//! Tracked jobs, fan-in and history, through crashes, outages and time.

mod fan_in;
mod history;
mod jobs;
