//! The derives for Busway's commands and events. Use them through the `busway` crate.

mod attributes;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, parse_macro_input};

use attributes::Attributes;

/// Makes a struct or an enum a command, which goes to one endpoint.
///
/// | In `#[message(..)]` | Meaning |
/// |---|---|
/// | `name = ".."` | The wire name, which is otherwise the type's own |
/// | `to = ".."` | The endpoint |
/// | `reply = Type` | What its handler returns, and `bus.request` gives |
/// | `partition_key = field` | The field whose `Display` form is its partition key |
/// | `priority = ".."` | `high`, `normal` or `low`, unless a send gives another |
/// | `alias = ".."` | An older wire name that its handlers also take |
/// | `upcast = Older` | An older type that its handlers also take, through `From<Older>` |
#[proc_macro_derive(Command, attributes(message))]
pub fn derive_command(input: TokenStream) -> TokenStream {
    derive(&parse_macro_input!(input), Kind::Command)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Makes a struct or an enum an event, which goes to each endpoint that subscribes.
///
/// `#[message(..)]` takes `name`, `partition_key`, `alias` and `upcast`, as for a [`Command`].
#[proc_macro_derive(Event, attributes(message))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    derive(&parse_macro_input!(input), Kind::Event).unwrap_or_else(Error::into_compile_error).into()
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Command,
    Event,
}

fn derive(input: &DeriveInput, kind: Kind) -> syn::Result<proc_macro2::TokenStream> {
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &input.generics,
            "a message cannot be generic or borrow, since one wire name stands for one owned type: \
             declare a type for each case",
        ));
    }
    let Attributes { name, sets_its_name, to, reply, partition_key, priority, aliases, upcasts } =
        Attributes::parse(input, kind)?;
    let reply = reply.map_or(quote!(()), |reply| quote!(#reply));
    let priority =
        priority.map(|it| quote!(const PRIORITY: ::busway::Priority = ::busway::Priority::#it;));
    let partition_key = partition_key.map(|field| {
        quote! {
            fn partition_key(&self) -> ::core::option::Option<::std::string::String> {
                ::core::option::Option::Some(::std::string::ToString::to_string(&self.#field))
            }
        }
    });
    let former_names = (aliases.len() + upcasts.len() > 0).then(|| {
        quote! {
            const ALIASES: &'static [&'static str] = &[#(#aliases),*];

            fn former_names() -> ::std::vec::Vec<&'static str> {
                <Self as ::busway::Message>::ALIASES.iter().copied()
                    #(.chain([<#upcasts as ::busway::Message>::NAME])
                      .chain(<#upcasts as ::busway::Message>::former_names()))*
                    .collect()
            }

            fn from_wire(_name: &str, body: &[u8]) -> ::core::result::Result<Self, ::busway::BoxError> {
                ::core::option::Option::None
                    #(.or_else(|| ::busway::message::upcast::<#upcasts, Self>(_name, body)))*
                    .unwrap_or_else(|| ::busway::message::decode(body))
            }
        }
    });
    let (typed, any, kind) = match (kind, to) {
        (Kind::Event, _) => (quote!(Event), quote!(AnyEvent), quote!(Event)),
        (Kind::Command, to) => {
            let to = to.map_or(quote!(None), |to| quote!(Some(#to)));
            (
                quote!(Command),
                quote!(AnyCommand),
                quote!(Command { to: ::core::option::Option::#to }),
            )
        }
    };
    let message = &input.ident;
    Ok(quote! {
        const _: () = {
            // typetag's own expansion names its crate, which the user's manifest does not.
            use ::busway::__private::typetag;

            impl ::busway::Message for #message {
                const NAME: &'static str = #name;
                const KIND: ::busway::Kind = ::busway::Kind::#kind;
                type Reply = #reply;
                #priority
                #partition_key
                #former_names
            }

            ::busway::__private::inventory::submit! {
                ::busway::message::Derived {
                    wire_name: #name,
                    sets_its_name: #sets_its_name,
                    kind: ::busway::Kind::#kind,
                    type_id: ::core::any::TypeId::of::<#message>,
                    type_name: ::core::any::type_name::<#message>,
                }
            }

            // With these bounds, a type that lacks serde's derives is not told so for each trait.
            // `for<'any>` keeps the compiler from checking the bound itself.
            impl ::busway::#typed for #message where for<'any> Self: ::busway::Message {}

            #[typetag::deserialize(name = #name)]
            impl ::busway::#any for #message where for<'any> Self: ::busway::Message {}
        };
    })
}
