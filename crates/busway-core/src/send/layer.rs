//! Middleware for sends.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::{Cause, names};
use crate::envelope::{Envelope, Headers, header};
use crate::error::BoxError;
use crate::extensions::Extensions;
use crate::message::json;
use crate::transport::{Destination, Due, Outgoing};

pub(crate) type SendLayer = Box<dyn Fn(&mut Outbound<'_>) -> Result<(), BoxError> + Send + Sync>;

/// A message that is being sent, as [`on_send`](crate::bus::BusBuilder::on_send) sees it.
pub struct Outbound<'a> {
    outgoing: &'a mut Outgoing,
    incoming: Option<&'a Envelope>,
    extensions: Option<&'a OnceLock<Arc<Extensions>>>,
}

impl<'a> Outbound<'a> {
    pub(super) fn new(outgoing: &'a mut Outgoing, cause: Option<&Cause<'a>>) -> Self {
        let (incoming, extensions) = cause.map(|it| (it.incoming, it.extensions)).unzip();
        Self { outgoing, incoming, extensions }
    }

    /// The message, with its type, its id and the headers that its sender gave it.
    pub fn envelope(&self) -> &Envelope {
        &self.outgoing.envelope
    }

    /// Its headers, to change. It must keep a type and an id.
    pub fn headers_mut(&mut self) -> &mut Headers {
        &mut self.outgoing.envelope.headers
    }

    /// Replaces its body, which must remain JSON.
    pub fn set_body(&mut self, body: impl Into<Bytes>) {
        self.outgoing.envelope.body = body.into();
    }

    /// Where it goes.
    pub fn destination(&self) -> &Destination {
        &self.outgoing.destination
    }

    /// When it may first be delivered.
    pub fn due(&self) -> Due {
        self.outgoing.due
    }

    /// The message whose handler sends this one, if a handler does.
    pub fn incoming(&self) -> Option<&'a Envelope> {
        self.incoming
    }

    /// The extensions of the attempt that sends this message, if one does.
    pub fn extensions(&self) -> Option<&'a Extensions> {
        Some(self.extensions?.get_or_init(Arc::default))
    }

    /// Copies a header from the incoming message, unless this one has its own.
    pub fn propagate(&mut self, name: &str) {
        if let Some(value) = self.incoming.and_then(|incoming| incoming.headers.get(name))
            && self.envelope().headers.get(name).is_none()
        {
            self.headers_mut().push(name, value);
        }
    }

    /// Runs the application's layers, and checks that the message is still valid afterwards.
    pub(super) fn pass_through(&mut self, layers: &[SendLayer]) -> Result<(), String> {
        if layers.is_empty() {
            return Ok(());
        }
        let before = self.envelope().clone();
        layers.iter().try_for_each(|layer| layer(self)).map_err(|refusal| refusal.to_string())?;

        let Envelope { headers, body } = self.envelope();
        for name in [header::TYPE, header::ID] {
            names::check_key(name, headers.get(name).unwrap_or_default())?;
        }
        let changed = |(name, value): &(&str, &str)| {
            *name != header::TYPE && before.headers.get(name) != Some(value)
        };
        headers.iter().filter(changed).try_for_each(|(name, it)| names::check_header(name, it))?;
        if std::ptr::eq(&**body, &*before.body) { Ok(()) } else { json::check(body) }
    }
}

brief_debug!(Outbound<'a>, |it| outgoing = it.outgoing);
