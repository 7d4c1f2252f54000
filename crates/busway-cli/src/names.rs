//! Catches a mistyped name before anything is done under it.

use busway_core::admin::Admin;
use busway_core::transport::QueueSpec;

use crate::problem::{Kind, Problem};

const MOST_LISTED: usize = 12;

pub(crate) async fn find_endpoint(admin: &Admin, name: &str) -> Result<QueueSpec, Problem> {
    let endpoints = admin.endpoints().await?;
    endpoints.iter().find(|endpoint| endpoint.name == name).cloned().ok_or_else(|| {
        let names: Vec<_> = endpoints.iter().map(|endpoint| &endpoint.name).collect();
        let hint = hint(name, &names);
        Kind::NotFound.because(format_args!("there is no endpoint `{name}`; {hint}"))
    })
}

/// The nearest of the names that exist, or else a list of them.
pub(crate) fn hint(name: &str, known: &[impl AsRef<str>]) -> String {
    if let Some(nearest) = nearest(name, known) {
        return format!("did you mean `{nearest}`?");
    }
    let listed: Vec<_> = known.iter().take(MOST_LISTED).map(AsRef::as_ref).collect();
    match known.len() {
        0 => "there are none".to_owned(),
        1 => format!("there is only {}", listed[0]),
        2..=MOST_LISTED => format!("there are {}", listed.join(", ")),
        count => format!("there are {}, and {} more", listed.join(", "), count - MOST_LISTED),
    }
}

/// The known name that `name` is most likely a slip for: a few letters off, in another case, or
/// without its prefix.
pub(crate) fn nearest<'a>(name: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let typed = letters(name);
    let distance = |known: &str| {
        let unprefixed = known.rsplit('.').next().unwrap_or(known);
        let to = |form| strsim::osa_distance(&typed, &letters(form));
        to(known).min(to(unprefixed))
    };
    (known.iter().map(|known| (distance(known.as_ref()), known.as_ref())))
        .filter(|(distance, _)| *distance <= (typed.len() / 3).clamp(1, 2))
        .min()
        .map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_has_a_nearest_name_and_another_word_has_none() {
        let known = ["billing", "mail", "shop.order_placed", "shop.order_paid"];
        for (typed, expected) in [
            ("biling", Some("billing")),
            ("mial", Some("mail")),
            ("OrderPlaced", Some("shop.order_placed")),
            ("shop.order_payd", Some("shop.order_paid")),
            ("shop.order_shipped", None),
            ("audit", None),
        ] {
            assert_eq!(nearest(typed, &known), expected, "{typed}");
        }
    }
}
