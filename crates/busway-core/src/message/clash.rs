//! Finds the types of one program that have the same wire name by accident.
//!
//! A type's own name is its wire name unless it sets one, so `users::Deleted` and
//! `orders::Deleted` would reach each other's handlers. The derives register every type, which
//! lets a process that only sends know what another process of the program may handle.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use super::Kind;

/// A type that derives `Command` or `Event`.
#[doc(hidden)]
#[derive(Debug)]
pub struct Derived {
    pub wire_name: &'static str,
    pub sets_its_name: bool,
    pub kind: Kind,
    pub type_id: fn() -> TypeId,
    pub type_name: fn() -> &'static str,
}

inventory::collect!(Derived);

/// A type, and the others of its kind that it could be mistaken for.
#[derive(Debug)]
pub(crate) struct Clash {
    pub(crate) own: &'static Derived,
    /// At least one.
    pub(crate) others: Vec<&'static Derived>,
}

impl Clash {
    pub(crate) fn of(message: TypeId) -> Option<&'static Self> {
        static CLASHES: LazyLock<HashMap<TypeId, Clash>> = LazyLock::new(find_all);
        CLASHES.get(&message)
    }

    /// Names both types, and the fix.
    pub(crate) fn with(&self, other: &Derived) -> String {
        shared_name((self.own.type_name)(), (other.type_name)(), self.own.wire_name)
    }
}

pub(crate) fn shared_name(one: &str, other: &str, wire_name: &str) -> String {
    format!(
        "`{one}` and `{other}` share the wire name `{wire_name}`: give one another with \
         `#[message(name = \"..\")]`"
    )
}

fn find_all() -> HashMap<TypeId, Clash> {
    let mut by_name = BTreeMap::<_, Vec<&'static Derived>>::new();
    for derived in inventory::iter::<Derived> {
        by_name.entry((derived.wire_name, derived.kind == Kind::Event)).or_default().push(derived);
    }
    let mut clashes = HashMap::new();
    for namesakes in by_name.values() {
        for &own in namesakes {
            // If both types set the name explicitly, they share it on purpose.
            let by_accident = |other: &&Derived| {
                (own.type_id)() != (other.type_id)() && !(own.sets_its_name && other.sets_its_name)
            };
            let others: Vec<_> = namesakes.iter().copied().filter(by_accident).collect();
            if !others.is_empty() {
                clashes.insert((own.type_id)(), Clash { own, others });
            }
        }
    }
    clashes
}
