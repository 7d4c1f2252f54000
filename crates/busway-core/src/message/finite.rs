//! serde_json silently writes NaN and the infinities as `null`.

/// Fails on a float that JSON cannot hold.
pub(super) fn check<E: serde::ser::Error>(float: f64) -> Result<(), E> {
    if float.is_finite() {
        Ok(())
    } else {
        Err(E::custom(format_args!("it holds the float {float}, which JSON cannot")))
    }
}
