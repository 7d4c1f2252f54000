/// Implements `Debug` for a type that cannot derive it, or that holds bodies or secrets. It shows
/// the type's name, and only the fields that are listed.
#[doc(hidden)]
#[macro_export]
macro_rules! brief_debug {
    ($name:ident $(<$($parameter:tt $(: $bound:path)?),+>)? $(, |$this:ident| $($field:ident = $value:expr),+)?) => {
        impl $(<$($parameter $(: $bound)?),+>)? ::std::fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                let mut shown = f.debug_struct(stringify!($name));
                $(let $this = self; $(shown.field(stringify!($field), &$value);)+)?
                shown.finish_non_exhaustive()
            }
        }
    };
}
