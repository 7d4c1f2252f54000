use std::collections::BTreeMap;

use busway::contracts::{Harm, check};
use busway::{Command, Message};
use schemars::JsonSchema;
use serde_json::Value;

use crate::{contract, with_schema};

fn document<M: Message<Reply = ()> + JsonSchema>() -> Value {
    contract().sends::<M>().export().unwrap()
}

/// Compares two versions of a message `M`, each with any types that it uses.
macro_rules! change {
    ({ $($old:item)* } => { $($new:item)* }) => {{
        let old = { with_schema!($($old)*); document::<M>() };
        let new = { with_schema!($($new)*); document::<M>() };
        assert_eq!((check(&old, &old).unwrap(), check(&new, &new).unwrap()), (vec![], vec![]));
        summary(&old, &new)
    }};
}

/// Compares two types of one field, `x`.
macro_rules! retype {
    ($old:ty => $new:ty) => {
        change!({ #[derive(Command)] struct M { x: $old } } => { #[derive(Command)] struct M { x: $new } })
    };
}

fn summary(old: &Value, new: &Value) -> Vec<String> {
    let lines = check(old, new).unwrap().into_iter().map(|found| {
        assert_eq!(found.message, "M");
        let harm = if found.harm == Harm::QueuedMessages { "queued" } else { "running" };
        format!("{harm} {}: {}", found.field, found.change)
    });
    lines.collect()
}

const SAFE: [&str; 0] = [];

#[test]
fn a_new_field_needs_a_default() {
    let found = change!(
        { #[derive(Command)] struct M { a: u8 } } =>
        { #[derive(Command)] struct M { a: u8, b: u8, c: Option<u8>, #[serde(default)] d: u8 } }
    );
    assert_eq!(found, ["queued b: it is new and required: give it `#[serde(default)]`"]);
}

#[test]
fn a_field_can_go_once_no_consumer_needs_it() {
    let found = change!(
        { #[derive(Command)] struct M { a: u8, b: u8, c: Option<u8>, #[serde(default)] d: u8 } } =>
        { #[derive(Command)] struct M { a: u8 } }
    );
    assert_eq!(found, ["running b: it was required, and is removed"]);
}

#[test]
fn a_default_is_safe_while_the_field_is_still_written() {
    let found = change!(
        { #[derive(Command)] struct M { a: u8, b: String, #[serde(default)] c: u8 } } => {
            #[derive(Command)]
            struct M {
                #[serde(default)] a: u8,
                #[serde(default, skip_serializing_if = "String::is_empty")] b: String,
                c: u8,
            }
        }
    );
    assert_eq!(
        found,
        [
            "running b: it was required, and may now be left out",
            "queued c: it was optional, and is now required"
        ]
    );
}

#[test]
fn refusing_unknown_fields_makes_every_field_count() {
    let found = change!(
        { #[derive(Command)] #[serde(deny_unknown_fields)] struct M { a: Option<u8> } } =>
        { #[derive(Command)] #[serde(deny_unknown_fields)] struct M { b: Option<u8> } }
    );
    assert_eq!(
        found,
        [
            "queued a: it is removed, and unknown fields are refused",
            "running b: it is new, and unknown fields are refused"
        ]
    );
}

#[test]
fn another_type_breaks_both_ways() {
    assert_eq!(
        retype!(u64 => String),
        [
            "queued x: it could be integer, and must now be string",
            "running x: it had to be integer, and can now be string"
        ]
    );
}

#[test]
fn a_narrower_type_breaks_queues_and_a_wider_one_consumers() {
    assert_eq!(retype!(i64 => i32), ["queued x: its range narrowed from int64 to int32"]);
    assert_eq!(retype!(i32 => i64), ["running x: its range widened from int32 to int64"]);
    assert_eq!(retype!(i64 => u64).len(), 2);
    assert_eq!(retype!(u64 => usize), SAFE);
    assert_eq!(retype!(f64 => i32), ["queued x: it could be number, and must now be integer"]);
    assert_eq!(retype!(String => char), ["queued x: its length narrowed from any to 1..=1"]);
    assert_eq!(
        retype!(String => std::net::IpAddr),
        ["queued x: its `format` changed from none to \"ip\""]
    );
    assert_eq!(
        retype!(bool => Option<bool>),
        ["running x: it had to be boolean, and can now be null"]
    );
    assert_eq!(retype!(Option<char> => Option<String>).len(), 1);
    assert!(
        retype!(Value => bool)
            .contains(&"queued x: it could be any, and must now be boolean".into())
    );
}

#[test]
fn lists_maps_and_tuples_are_looked_into() {
    let narrowed = |path| [format!("queued {path}: its range narrowed from int64 to int32")];
    assert_eq!(retype!(Vec<i64> => Vec<i32>), narrowed("x[]"));
    assert_eq!(retype!(BTreeMap<String, i64> => BTreeMap<String, i32>), narrowed("x.*"));
    assert_eq!(retype!(BTreeMap<u8, i64> => BTreeMap<u8, i32>), narrowed("x.*"));
    assert_eq!(retype!((bool, i64) => (bool, i32)), narrowed("x[1]"));
    assert_eq!(
        retype!((bool,) => (bool, bool))[0],
        "queued x: its length changed from 1..=1 to 2..=2"
    );
    assert_eq!(retype!(Vec<u8> => [u8; 4]), ["queued x: its length narrowed from any to 4..=4"]);
    assert_eq!(
        retype!(BTreeMap<String, u8> => BTreeMap<u8, u8>),
        ["queued x: the type of its keys changed"]
    );
    assert_eq!(retype!(Vec<u8> => std::collections::BTreeSet<u8>), SAFE);
}

#[test]
fn a_removed_variant_breaks_queues_and_an_added_one_consumers() {
    let expected =
        ["queued x: the variant `B` was removed", "running x: the variant `C` was added"];
    macro_rules! with_enums {
        ($old:item $new:item) => {
            change!(
                { #[derive(Command)] struct M { x: E } $old } =>
                { #[derive(Command)] struct M { x: E } $new }
            )
        };
    }
    assert_eq!(
        with_enums!(
            enum E {
                A,
                B,
            }
            enum E {
                C,
                A,
            }
        ),
        expected
    );
    assert_eq!(
        with_enums!(
            enum E {
                A,
                B(u8),
            }
            enum E {
                A,
                C { n: u8 },
            }
        ),
        expected
    );
    assert_eq!(
        with_enums!(
            enum E {
                A,
                #[doc = "b"]
                B,
            }
            enum E {
                #[doc = "a"]
                A,
                C,
            }
        ),
        expected
    );
    assert_eq!(
        with_enums!(
            #[serde(tag = "t")]
            enum E {
                A,
                B { n: u8 },
            }
            #[serde(tag = "t")]
            enum E {
                A,
                C { n: u8 },
            }
        ),
        expected
    );
    assert_eq!(
        with_enums!(
            #[serde(tag = "t", content = "c")]
            enum E {
                A(i64),
                B(bool),
            }
            #[serde(tag = "t", content = "c")]
            enum E {
                A(i32),
                B(bool),
            }
        ),
        ["queued x.c: its range narrowed from int64 to int32"]
    );
    assert_eq!(
        with_enums!(
            enum E {
                A { n: u8, m: u8 },
                B,
            }
            enum E {
                A { n: u8 },
                B,
            }
        ),
        ["running x.A.m: it was required, and is removed"]
    );
    assert_eq!(
        with_enums!(
            #[serde(untagged)]
            enum E {
                A(u8),
                B(bool),
            }
            #[serde(untagged)]
            enum E {
                Z(u8),
            }
        ),
        ["queued x: it could be boolean, and must now be integer"]
    );
}

#[test]
fn nested_and_recursive_types_are_followed() {
    let found = change!({
        #[derive(Command)] struct M { root: Option<Tree>, next: Option<Box<M>> }
        struct Tree { branches: Vec<Branch>, price: Price }
        struct Branch { tree: Box<Tree> }
        struct Price { cents: i64 }
    } => {
        #[derive(Command)] struct M { root: Option<Node>, next: Option<Box<M>> }
        struct Node { branches: Vec<Branch>, price: Prïce }
        struct Branch { tree: Box<Node> }
        struct Prïce { cents: i32 }
    });
    let change = "its range narrowed from int64 to int32";
    assert!(found.contains(&format!("queued root.price.cents: {change}")), "{found:?}");
    assert!(
        found.iter().all(|line| line.ends_with(&format!("price.cents: {change}"))),
        "{found:?}"
    );
}

#[test]
fn what_leaves_the_json_alone_is_safe() {
    let found = change!({
        #[derive(Command)] struct M { a: u8, b: Id, kind: Kind }
        struct Id(u64);
        enum Kind { X, Y }
    } => {
        /// Documented.
        #[derive(Command)] struct M { #[serde(flatten)] inner: Inner, #[doc = "So."] kind: Sort }
        struct Inner { b: u64, #[serde(rename = "a")] renamed: u8 }
        enum Sort { Y, X }
    });
    assert_eq!(found, SAFE);
}
