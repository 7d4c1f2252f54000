use std::any::Any;
use std::borrow::Cow;
use std::time::SystemTime;

use bytes::Bytes;

use super::{Cause, Options, Outbound, Sender, names, trace_context};
use crate::envelope::{Envelope, Headers, MAX_HEADER_BYTES, Priority, header};
use crate::error::Error;
use crate::gateway::{Parcel, add_to_waiting};
use crate::message::{AnyMessage, Clash, Kind, json};
use crate::transport::{Destination, Due, Outgoing};

/// A message that is encoded and not yet addressed.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub(crate) name: Cow<'static, str>,
    pub(crate) kind: Kind,
    /// Set if other types of this program have its wire name by accident.
    pub(crate) clash: Option<&'static Clash>,
    body: Bytes,
    /// The headers that its type gives it.
    defaults: Option<Box<Headers>>,
    /// Its own options, as one of the messages of a `send_all`.
    pub(crate) options: Option<Box<Options>>,
}

impl Draft {
    pub(crate) fn new(message: &dyn AnyMessage) -> Result<Self, Error> {
        let name = message.message_name();
        let body = message.message_body().map_err(refuse(name, None))?;
        let clash = Clash::of((message as &dyn Any).type_id());
        let (kind, defaults) = (message.message_kind(), message.message_headers());
        Ok(Self { name: name.into(), kind, clash, body, defaults, options: None })
    }

    /// A message of a type that this program does not have.
    pub(crate) fn from_json(name: &str, kind: Kind, body: Bytes) -> Result<Self, Error> {
        // A byte order mark would make a pack unreadable, and `jsonb` refuses it.
        let body = body.slice_ref(json::without_byte_order_mark(&body));
        names::check_key("type", name)
            .and_then(|()| json::check(&body))
            .map_err(refuse(name, None))?;
        Ok(Self {
            name: name.to_owned().into(),
            kind,
            clash: None,
            body,
            defaults: None,
            options: None,
        })
    }
}

impl Sender {
    /// Addresses a message, and decides whether it goes to the broker or first waits in the store.
    pub(crate) fn parcel(
        &self,
        draft: Draft,
        options: &Options,
        cause: Option<&Cause<'_>>,
    ) -> Result<Parcel, Error> {
        let (broker, now) = (&self.gateway.capabilities, self.gateway.clock.now());
        let outgoing = self.address(draft, options, cause, now)?;
        if options.headers.get(header::IDEMPOTENCY_KEY).is_some() {
            self.gateway.store("`.idempotency_key(..)`")?;
        }
        let is_delayed_event =
            outgoing.destination == Destination::Subscribers && outgoing.due != Due::Now;
        if options.schedule_key.is_some() {
            self.gateway.store("`.schedule_key(..)`")?;
        } else if is_delayed_event && !broker.delays_events {
            self.gateway.store("a delayed event")?;
        } else if outgoing.due.delay(now) <= broker.max_delay {
            return Ok(Parcel::Direct(outgoing));
        } else if self.gateway.store.is_none() {
            let days = broker.max_delay.as_secs_f64() / 86_400.0;
            let message_type = outgoing.envelope.message_type().unwrap_or_default();
            return Err(refuse(message_type, cause)(format!(
                "the delay is longer than this broker's limit of {days:.1} days: give the bus a \
                 store for it to wait in"
            )));
        }
        Ok(Parcel::Waiting(add_to_waiting(options.schedule_key.clone(), outgoing)))
    }

    pub(crate) fn address(
        &self,
        draft: Draft,
        options: &Options,
        cause: Option<&Cause<'_>>,
        now: SystemTime,
    ) -> Result<Outgoing, Error> {
        let Draft { name, kind, clash, body, defaults, .. } = draft;
        let (name, refuse) = (&*name, refuse(&name, cause));
        options.check(now).map_err(&refuse)?;
        let destination = match (kind, &options.to, clash) {
            (_, to, Some(clash)) => self.routes.despite(clash, to.as_deref()).map_err(&refuse)?,
            (Kind::Event, ..) => Destination::Subscribers,
            (Kind::Command { .. }, Some(endpoint), _) => Destination::Queue(endpoint.clone()),
            // A missing route is not final, since its endpoint may be about to start.
            (Kind::Command { to }, None, _) => Destination::Queue(
                self.routes
                    .endpoint_for(name, to)
                    .map_err(|problem| Error::invalid(name, problem))?,
            ),
        };

        let mut headers =
            Headers::with_capacity(name.len() + if cause.is_some() { 224 } else { 72 });
        headers.push(header::TYPE, name);
        match cause {
            Some(cause) => cause.identify(name, &destination, &mut headers)?,
            None => headers.push_id(header::ID, self.gateway.clock.new_id_at(now)),
        }
        headers.push_time(header::TIME, now);
        if let Some(expiry) = options.expiry(now) {
            headers.push_time(header::EXPIRY_TIME, expiry);
        }
        defaults.iter().for_each(|defaults| headers.merge(defaults));
        headers.merge(&options.headers);
        headers.merge(&options.own_headers);
        if let Some(key) = headers.get(header::PARTITION_KEY) {
            names::check_key("partition key", key).map_err(&refuse)?;
            if headers.get(header::PRIORITY).is_some_and(|it| it != Priority::Normal.as_str()) {
                let problem = "its priority would take it out of the order of its partition key";
                return Err(refuse(format!("{problem}: remove one of them")));
            }
        }

        let mut outgoing = Outgoing::new(destination, options.due, Envelope { headers, body });
        let mut outbound = Outbound::new(&mut outgoing, cause);
        trace_context::propagate(self.gateway.capabilities.system, &mut outbound);
        outbound.pass_through(&self.layers).map_err(&refuse)?;

        let size = outgoing.envelope.headers.size();
        if size > MAX_HEADER_BYTES {
            return Err(refuse(format!("the headers are {size} bytes, and the limit is 32 KiB")));
        }
        let transport = &self.gateway.broker().transport;
        transport.check(&outgoing.envelope).map_err(|refusal| refuse(refusal.to_string()))?;
        Ok(outgoing)
    }
}

/// Makes the error for a message that can never be sent, and tells its attempt, if it has one.
pub(crate) fn refuse(message_type: &str, cause: Option<&Cause<'_>>) -> impl Fn(String) -> Error {
    move |problem| {
        cause.into_iter().for_each(|cause| cause.pending.note_refusal(&problem));
        Error::invalid(message_type, problem)
    }
}
