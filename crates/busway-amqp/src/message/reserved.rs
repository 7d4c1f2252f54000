//! Header names that mean something to RabbitMQ or to this transport.

use std::borrow::Cow;

use crate::delay;

pub(super) const DEATHS: &str = "x-death";
pub(super) const DELIVERY_COUNT: &str = "x-delivery-count";
pub(super) const ACQUIRED_COUNT: &str = "x-acquired-count";
/// The count that a message had when it was handed back, since its copy starts from zero.
pub(super) const EARLIER_REDELIVERIES: &str = "busway-redeliveries";

/// Goes before a user's header that would otherwise be taken for one of these.
const ESCAPE: &str = "busway-header-";

/// Whether RabbitMQ would route a message to further queues by this header.
pub(super) fn routes(name: &str) -> bool {
    matches!(name, "CC" | "BCC")
}

pub(super) fn delays(name: &str) -> bool {
    name == delay::PLUGIN_HEADER || name.starts_with(delay::HEADER_PREFIX)
}

/// Whether this header describes one trip through the broker, and must not be on a copy.
pub(super) fn is_per_trip(name: &str) -> bool {
    matches!(name, DEATHS | DELIVERY_COUNT | EARLIER_REDELIVERIES | ACQUIRED_COUNT)
        || name.starts_with("x-first-death-")
        || name.starts_with("x-last-death-")
        || delays(name)
}

fn needs_escape(name: &str) -> bool {
    let bare = name.trim_start_matches(ESCAPE);
    routes(bare) || is_per_trip(bare)
}

/// The name under which an envelope's header travels.
pub(super) fn escape(name: &str) -> Cow<'_, str> {
    if needs_escape(name) { format!("{ESCAPE}{name}").into() } else { name.into() }
}

/// The name that a header has in the envelope, if it belongs there.
pub(super) fn unescape(name: &str) -> Option<&str> {
    if needs_escape(name) { name.strip_prefix(ESCAPE) } else { Some(name) }
}
