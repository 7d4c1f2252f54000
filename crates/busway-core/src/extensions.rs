use std::any::Any;

use parking_lot::Mutex;

/// Typed values that the layers, the extractors and the handler of one attempt pass to each other.
/// There is one of each type, and each attempt begins with none.
///
/// ```
/// # use busway::prelude::*;
/// #[derive(Clone)]
/// struct Tenant(String);
///
/// fn in_a_layer(ctx: &Context) {
///     ctx.extensions().insert(Tenant("acme".into()));
/// }
///
/// fn in_the_handler(ctx: &Context) -> Option<Tenant> {
///     ctx.extensions().get()
/// }
/// ```
#[derive(Default)]
pub struct Extensions(Mutex<Vec<Box<dyn Any + Send>>>);

impl Extensions {
    /// Keeps `value`, and gives back the one of its type that it replaces.
    pub fn insert<T: Send + 'static>(&self, value: T) -> Option<T> {
        let mut values = self.0.lock();
        if let Some(earlier) = values.iter_mut().find_map(|held| held.downcast_mut()) {
            return Some(std::mem::replace(earlier, value));
        }
        values.push(Box::new(value));
        None
    }

    /// A clone of the value of this type.
    pub fn get<T: Clone + 'static>(&self) -> Option<T> {
        self.0.lock().iter().find_map(|held| held.downcast_ref().cloned())
    }

    /// Takes out the value of this type.
    pub fn remove<T: 'static>(&self) -> Option<T> {
        let mut values = self.0.lock();
        let position = values.iter().position(|held| held.is::<T>())?;
        values.swap_remove(position).downcast().ok().map(|value| *value)
    }
}

brief_debug!(Extensions);
