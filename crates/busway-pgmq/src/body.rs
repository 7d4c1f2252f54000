use busway_core::transport::BrokerError;
use serde::de::IgnoredAny;

/// Refuses what `jsonb` is known to refuse, so that one body cannot fail a whole batch's statement.
pub(crate) fn check(body: &[u8]) -> Result<(), BrokerError> {
    let not_json = |cause: &dyn std::fmt::Display| {
        BrokerError::refused(format_args!("pgmq holds only JSON, and the body is not: {cause}"))
    };
    let text = str::from_utf8(body).map_err(|cause| not_json(&cause))?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|cause| not_json(&cause))?;
    if holds_nul(body) {
        return Err(BrokerError::refused(
            "the body holds a NUL character (\\u0000), which PostgreSQL's jsonb cannot store; \
             remove it, or encode that field as base64",
        ));
    }
    Ok(())
}

fn holds_nul(json: &[u8]) -> bool {
    let mut rest = json;
    while let Some(at) = memchr::memchr(b'\\', rest) {
        if rest[at..].starts_with(br"\u0000") {
            return true;
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_is_refused_and_text_that_spells_one_is_not() {
        assert!(check(br#"["a\u0000"]"#).unwrap_err().to_string().contains("NUL"));
        assert!(check(br#""\\\u0000""#).is_err());
        assert!(check(br#""\\u0000""#).is_ok());
    }
}
