//! A hash of text that is the same in every process and every version.

use uuid::Uuid;

/// Stored names are made this way, so the formula must never change.
pub(crate) fn fingerprint(parts: &[&str]) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, parts.join("\0").as_bytes())
}
