//! serde_json writes NaN and the infinities as `null` without a word. This pass finds them.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Error;

/// A serializer that writes nothing, and fails on a float that JSON cannot hold.
pub(super) struct Finite;

macro_rules! accept {
    ($($method:ident($($argument:ty),*) -> $ok:ty = $value:expr;)*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$ok, Error> { Ok($value) })*
    };
    ($($method:ident($($argument:ty),*))*) => {
        accept! { $($method($($argument),*) -> () = ();)* }
    };
}

macro_rules! look_inside {
    ($receiver:ty: $($method:ident($($argument:ty),*))*) => {
        $(fn $method<T>(self: $receiver, $(_: $argument,)* value: &T) -> Result<(), Error>
        where
            T: Serialize + ?Sized,
        {
            value.serialize(Finite)
        })*
    };
}

type Name = &'static str;

impl Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, float: f32) -> Result<(), Error> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<(), Error> {
        if float.is_finite() {
            Ok(())
        } else {
            Err(Error::custom(format_args!("it holds the float {float}, which JSON cannot")))
        }
    }

    accept! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_bool(bool) serialize_char(char)
        serialize_str(&str) serialize_bytes(&[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    accept! {
        serialize_seq(Option<usize>) -> Self = Self;
        serialize_tuple(usize) -> Self = Self;
        serialize_tuple_struct(Name, usize) -> Self = Self;
        serialize_tuple_variant(Name, u32, Name, usize) -> Self = Self;
        serialize_map(Option<usize>) -> Self = Self;
        serialize_struct(Name, usize) -> Self = Self;
        serialize_struct_variant(Name, u32, Name, usize) -> Self = Self;
    }

    look_inside! {
        Self: serialize_some() serialize_newtype_struct(Name)
        serialize_newtype_variant(Name, u32, Name)
    }
}

macro_rules! compound {
    ($($compound:ident { $($methods:tt)* })*) => {
        $(impl ser::$compound for Finite {
            type Ok = ();
            type Error = Error;
            look_inside! { &mut Self: $($methods)* }
            accept! { end() }
        })*
    };
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
