use syn::ext::IdentExt;
use syn::{DeriveInput, Error, LitStr};

use crate::Kind;

/// What `#[message(..)]` says.
pub(crate) struct Attributes {
    pub(crate) name: LitStr,
    pub(crate) to: Option<LitStr>,
}

impl Attributes {
    pub(crate) fn parse(input: &DeriveInput, kind: Kind) -> syn::Result<Self> {
        let (mut name, mut to) = (None, None);
        for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("message"))
        {
            attribute.parse_nested_meta(|meta| {
                let setting = if meta.path.is_ident("name") {
                    &mut name
                } else if !meta.path.is_ident("to") {
                    return Err(meta.error("expected `name = \"..\"` or `to = \"..\"`"));
                } else if kind == Kind::Event {
                    return Err(meta.error(
                        "an event goes to whoever subscribes: remove `to`, or derive `Command`",
                    ));
                } else {
                    &mut to
                };
                match setting.replace(meta.value()?.parse::<LitStr>()?) {
                    Some(_) => Err(meta.error("this is set twice")),
                    None => Ok(()),
                }
            })?;
        }
        let own_name = || LitStr::new(&input.ident.unraw().to_string(), input.ident.span());
        let name = name.unwrap_or_else(own_name);
        check_wire_name(&name)?;
        to.as_ref().map(check_endpoint).transpose()?;
        Ok(Self { name, to })
    }
}

fn check_wire_name(name: &LitStr) -> syn::Result<()> {
    let text = name.value();
    let allowed = |c: char| c.is_alphanumeric() || "._-:/".contains(c);
    if (1..=200).contains(&text.len()) && text.chars().all(allowed) {
        return Ok(());
    }
    Err(Error::new(name.span(), "a wire name is up to 200 bytes of letters, digits and `._-:/`"))
}

fn check_endpoint(name: &LitStr) -> syn::Result<()> {
    let text = name.value();
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-');
    if text.len() <= 32
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(allowed)
    {
        return Ok(());
    }
    Err(Error::new(
        name.span(),
        "an endpoint's name is up to 32 lower-case letters, digits, `_` and `-`, starting with a letter",
    ))
}
