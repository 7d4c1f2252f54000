mod alarms;
mod cluster;
mod dead_letters;
mod timeouts;
