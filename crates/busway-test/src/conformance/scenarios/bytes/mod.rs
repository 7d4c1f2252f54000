//! For brokers that hold any bytes as a body.

mod a_body_survives_retry_dead_lettering_and_replay_byte_for_byte;
mod a_body_that_is_not_json_is_dead_lettered_byte_for_byte;

group! {
    bytes, __bytes_tests, Rig:
    a_body_survives_retry_dead_lettering_and_replay_byte_for_byte,
    a_body_that_is_not_json_is_dead_lettered_byte_for_byte,
}
