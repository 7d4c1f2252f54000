//! One scenario to a file, named as the sentence that it checks.

/// Makes a folder's scenarios callable, and defines the macro that turns them into tests.
/// A scenario that is missing from the list is dead code, which the compiler reports.
macro_rules! group {
    ($group:ident, $tests:ident, $rig:ident: $($scenario:ident,)*) => {
        use crate::conformance::{run::Running, support::$rig};

        $(pub fn $scenario(rig: $rig) -> Running {
            Box::pin($scenario::run(rig))
        })*

        #[doc(hidden)]
        #[macro_export]
        macro_rules! $tests {
            (false $fixture:tt) => {};
            (true $fixture:tt) => {
                mod $group {
                    #[allow(unused_imports)]
                    use super::*;

                    $($crate::__scenario_test!($group $scenario $fixture);)*
                }
            };
        }
    };
}

pub mod bus;
pub mod bytes;
pub mod flow;
pub mod leases;
pub mod patterns;
pub mod store;
pub mod stored_bus;
pub mod tracking;
pub mod transactions;
pub mod transport;
