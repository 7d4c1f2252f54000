//! Checks a value while it is serialized, for anything that may not deserialize again.
//!
//! A float that JSON cannot hold fails here. Other things can be read back by most types and not by
//! all, so those are only noted.

use std::cell::Cell;
use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use crate::message::finite;

/// A value, a serializer or a part of one, which behaves as `inner` does.
pub(super) struct Watched<'a, T> {
    inner: T,
    is_key: bool,
    is_unusual: &'a Cell<bool>,
}

impl<'a, T> Watched<'a, T> {
    /// Sets `is_unusual` on meeting something that serde may be unable to read back:
    ///
    /// - A key that is not text, or a 128-bit integer. serde loses those wherever it has to buffer,
    ///   as in an untagged or internally tagged enum.
    /// - A field that is skipped, and may have no default.
    /// - A map of unknown length, as a struct with `flatten` is. Its keys may clash.
    pub(super) fn new(value: T, is_unusual: &'a Cell<bool>) -> Self {
        Self { inner: value, is_key: false, is_unusual }
    }

    fn watch<U>(&self, inner: U) -> Watched<'a, U> {
        Watched { inner, is_key: self.is_key, is_unusual: self.is_unusual }
    }

    fn note(&self, is_unusual: bool) {
        if is_unusual {
            self.is_unusual.set(true);
        }
    }
}

impl<T: Serialize> Serialize for Watched<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(self.watch(serializer))
    }
}

macro_rules! pass_on {
    ($($method:ident($($name:ident: $type:ty),*))*) => {
        $(fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($name),*)
        })*
    };
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {
        $(fn $method(self, value: $type) -> Result<S::Ok, S::Error> {
            self.note(self.is_key || size_of::<$type>() > size_of::<u64>());
            self.inner.$method(value)
        })*
    };
}

macro_rules! floats {
    ($($method:ident($type:ty))*) => {
        $(fn $method(self, float: $type) -> Result<S::Ok, S::Error> {
            finite::check::<S::Error>(float.into())?;
            self.note(self.is_key);
            self.inner.$method(float)
        })*
    };
}

macro_rules! look_inside {
    ($receiver:ty => $ok:ty: $($method:ident($($name:ident: $type:ty),*))*) => {
        $(fn $method<T>(self: $receiver, $($name: $type,)* value: &T) -> Result<$ok, S::Error>
        where
            T: Serialize + ?Sized,
        {
            let value = self.watch(value);
            self.inner.$method($($name,)* &value)
        })*
    };
}

macro_rules! begin {
    ($($method:ident($($name:ident: $type:ty),*) -> $compound:ident;)*) => {
        $(type $compound = Watched<'a, S::$compound>;

        fn $method(self, $($name: $type),*) -> Result<Self::$compound, S::Error> {
            Ok(Watched::new(self.inner.$method($($name),*)?, self.is_unusual))
        })*
    };
}

type Name = &'static str;

impl<'a, S: Serializer> Serializer for Watched<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeMap = Watched<'a, S::SerializeMap>;

    fn serialize_map(self, length: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        self.note(length.is_none());
        Ok(Watched::new(self.inner.serialize_map(length)?, self.is_unusual))
    }

    fn collect_str<T: Display + ?Sized>(self, text: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(text)
    }

    scalars! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_bool(bool)
    }

    floats! { serialize_f32(f32) serialize_f64(f64) }

    pass_on! {
        serialize_char(value: char) serialize_str(value: &str) serialize_bytes(value: &[u8])
        serialize_none() serialize_unit() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    look_inside! {
        Self => S::Ok: serialize_some() serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    begin! {
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct;
        serialize_struct(name: Name, length: usize) -> SerializeStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize)
            -> SerializeTupleVariant;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize)
            -> SerializeStructVariant;
    }
}

macro_rules! compounds {
    ($($compound:ident: $method:ident($($name:ident: $type:ty)?) { $($more:tt)* })*) => {
        $(impl<S: ser::$compound> ser::$compound for Watched<'_, S> {
            type Ok = S::Ok;
            type Error = S::Error;
            look_inside! { &mut Self => (): $method($($name: $type)?) }
            pass_on! { end() }
            $($more)*
        })*
    };
}

macro_rules! note_skipped_fields {
    () => {
        fn skip_field(&mut self, name: Name) -> Result<(), S::Error> {
            self.note(true);
            self.inner.skip_field(name)
        }
    };
}

compounds! {
    SerializeSeq: serialize_element() {}
    SerializeTuple: serialize_element() {}
    SerializeTupleStruct: serialize_field() {}
    SerializeTupleVariant: serialize_field() {}
    SerializeStruct: serialize_field(name: Name) { note_skipped_fields! {} }
    SerializeStructVariant: serialize_field(name: Name) { note_skipped_fields! {} }
    SerializeMap: serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), S::Error> {
            let key = Watched { is_key: true, ..self.watch(key) };
            self.inner.serialize_key(&key)
        }
    }
}
