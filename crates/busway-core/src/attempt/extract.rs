use std::any::{Any, TypeId, type_name};
use std::ops::{Deref, DerefMut};

use super::Context;
use crate::error::BoxError;

/// A handler's argument after the message.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an extractor",
    label = "takes `{Self}` after its message",
    note = "for a value of your own, take `State<{Self}>` and call `.state(value)` on the endpoint",
    note = "if it is axum's `State`, importing that has hidden Busway's: write `busway::State<..>` here",
    note = "to send, take `Context` in place of a `Bus`; take extractors by value, as in `mut tx: Tx`"
)]
pub trait Extract: Sized + Send + 'static {
    /// Says what it needs, so that `start` fails if that is missing.
    fn needs(_needs: &mut Needs) {}

    /// Makes the argument for one attempt. An error fails the attempt.
    fn extract(ctx: &Context) -> impl Future<Output = Result<Self, BoxError>> + Send;
}

/// What a handler's extractors need from its endpoint.
#[derive(Debug, Default)]
pub struct Needs {
    pub(crate) states: Vec<(TypeId, &'static str)>,
    /// The types of the connections that transactions are wanted on.
    pub(crate) connections: Vec<TypeId>,
    pub(crate) sagas: Vec<&'static str>,
}

impl Needs {
    pub(crate) fn transaction(&self) -> bool {
        !self.connections.is_empty() || !self.sagas.is_empty()
    }

    /// The endpoint must have state of type `T`.
    pub fn state<T: 'static>(&mut self) {
        self.states.push((TypeId::of::<T>(), type_name::<T>()));
    }
}

impl Extract for Context {
    async fn extract(ctx: &Context) -> Result<Self, BoxError> {
        Ok(ctx.clone())
    }
}

/// A clone of the value that `Endpoint::state` was given for this type.
///
/// Each attempt gets its own clone, so put what handlers share, or what is large, in an `Arc`.
#[derive(Clone, Copy, Debug, Default)]
pub struct State<T>(pub T);

impl<T: Clone + Send + Sync + 'static> Extract for State<T> {
    fn needs(needs: &mut Needs) {
        needs.state::<T>();
    }

    async fn extract(ctx: &Context) -> Result<Self, BoxError> {
        match ctx.site().states.get::<T>() {
            Some(value) => Ok(Self(value.clone())),
            None => Err(format!("the endpoint has no state of type `{}`", type_name::<T>()).into()),
        }
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for State<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// An endpoint's state: few values, each of a different type.
#[derive(Default)]
pub(crate) struct States(Vec<Box<dyn Any + Send + Sync>>);

impl States {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.push(Box::new(value));
    }

    pub(crate) fn has(&self, wanted: TypeId) -> bool {
        self.0.iter().any(|value| (**value).type_id() == wanted)
    }

    pub(super) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }
}
