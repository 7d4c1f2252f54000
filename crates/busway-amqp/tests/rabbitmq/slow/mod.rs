mod alarms;
mod cluster;
mod crashes;
mod dead_letters;
mod policies;
mod timeouts;
