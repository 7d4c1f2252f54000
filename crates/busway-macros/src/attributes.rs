use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::{DeriveInput, Error, Ident, LitStr, Member, Type};

use crate::Kind;

/// What `#[message(..)]` says.
pub(crate) struct Attributes {
    pub(crate) name: LitStr,
    pub(crate) sets_its_name: bool,
    pub(crate) to: Option<LitStr>,
    pub(crate) reply: Option<Type>,
    pub(crate) partition_key: Option<Member>,
    /// The name of a variant of `Priority`.
    pub(crate) priority: Option<Ident>,
    pub(crate) aliases: Vec<LitStr>,
    pub(crate) upcasts: Vec<Type>,
}

impl Attributes {
    pub(crate) fn parse(input: &DeriveInput, kind: Kind) -> syn::Result<Self> {
        let (mut name, mut to, mut reply, mut aliases, mut upcasts) =
            (None, None, None, vec![], vec![]);
        let (mut partition_key, mut priority) = (None, None);
        for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("message"))
        {
            attribute.parse_nested_meta(|meta| {
                let setting = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
                match (setting.as_str(), kind) {
                    ("name", _) => set_once(&mut name, &meta),
                    ("to", Kind::Command) => set_once(&mut to, &meta),
                    ("reply" | "upcast", _) if meta.input.peek2(LitStr) => {
                        Err(meta.error(format_args!("`{setting}` names a type: remove the quotes")))
                    }
                    ("reply", Kind::Command) => set_once(&mut reply, &meta),
                    ("partition_key", _) if meta.input.peek2(LitStr) => {
                        Err(meta.error("`partition_key` names a field: remove the quotes"))
                    }
                    ("partition_key", _) => set_once(&mut partition_key, &meta),
                    ("priority", Kind::Command) => set_once(&mut priority, &meta),
                    ("alias", _) => meta.value()?.parse().map(|alias| aliases.push(alias)),
                    ("upcast", _) => meta.value()?.parse().map(|older| upcasts.push(older)),
                    ("to" | "reply" | "priority", Kind::Event) => Err(meta.error(format_args!(
                        "an event goes to whoever subscribes: remove `{setting}`, or derive `Command`"
                    ))),
                    _ => Err(meta.error(
                        "expected `name = \"..\"`, `to = \"..\"`, `reply = Type`, `partition_key = field`, \
                         `priority = \"..\"`, `alias = \"..\"` or `upcast = OlderType`",
                    )),
                }
            })?;
        }
        let own_name = || LitStr::new(&input.ident.unraw().to_string(), input.ident.span());
        let sets_its_name = name.is_some();
        let name = name.unwrap_or_else(own_name);
        aliases.iter().chain([&name]).try_for_each(check_wire_name)?;
        to.as_ref().map(check_endpoint).transpose()?;
        let priority = priority.as_ref().map(variant_of_priority).transpose()?;
        if let (Some(priority), Some(_)) =
            (priority.as_ref().filter(|it| *it != "Normal"), &partition_key)
        {
            let problem = "a priority would take the message out of the order of its partition key";
            return Err(Error::new(priority.span(), format_args!("{problem}: remove one of them")));
        }
        Ok(Self { name, sets_its_name, to, reply, partition_key, priority, aliases, upcasts })
    }
}

fn set_once<T: Parse>(setting: &mut Option<T>, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
    match setting.replace(meta.value()?.parse()?) {
        Some(_) => Err(meta.error("this is set twice")),
        None => Ok(()),
    }
}

fn variant_of_priority(word: &LitStr) -> syn::Result<Ident> {
    let variant =
        ["High", "Normal", "Low"].into_iter().find(|it| it.eq_ignore_ascii_case(&word.value()));
    let variant = variant
        .ok_or_else(|| Error::new(word.span(), "expected \"high\", \"normal\" or \"low\""))?;
    Ok(Ident::new(variant, word.span()))
}

fn check_wire_name(name: &LitStr) -> syn::Result<()> {
    let text = name.value();
    let allowed = |c: char| !c.is_whitespace() && !c.is_control();
    if (1..=200).contains(&text.len()) && text.chars().all(allowed) {
        return Ok(());
    }
    Err(Error::new(
        name.span(),
        "a wire name is 1 to 200 bytes, with no spaces or control characters",
    ))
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
