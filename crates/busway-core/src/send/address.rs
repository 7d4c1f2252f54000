use std::borrow::Cow;
use std::time::SystemTime;

use bytes::Bytes;

use super::{Cause, Options, Sender, names};
use crate::envelope::{Envelope, Headers, MAX_HEADER_BYTES, header};
use crate::error::Error;
use crate::gateway::Parcel;
use crate::message::{AnyMessage, Kind, json};
use crate::store::WaitingChange;
use crate::telemetry;
use crate::transport::{Destination, Due, Outgoing};

/// A message that is encoded and not yet addressed.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub(crate) name: Cow<'static, str>,
    pub(crate) kind: Kind,
    body: Bytes,
}

impl Draft {
    pub(crate) fn new(message: &dyn AnyMessage) -> Result<Self, Error> {
        let name = message.message_name();
        let body = message.message_body().map_err(invalid(name))?;
        Ok(Self { name: name.into(), kind: message.message_kind(), body })
    }

    /// A message of a type that this program does not have.
    pub(crate) fn from_json(name: &str, kind: Kind, body: Bytes) -> Result<Self, Error> {
        names::check_key("type", name).and_then(|()| json::check(&body)).map_err(invalid(name))?;
        Ok(Self { name: name.to_owned().into(), kind, body })
    }
}

impl Sender {
    /// Addresses a message, and decides whether it goes to the broker or first waits in the store.
    pub(super) fn parcel(
        &self,
        draft: Draft,
        options: &Options,
        cause: Option<&Cause<'_>>,
    ) -> Result<Parcel, Error> {
        let (limits, now) = (&self.gateway.limits, self.gateway.clock.now());
        let outgoing = self.address(draft, options, cause, now)?;
        if options.headers.get(header::IDEMPOTENCY_KEY).is_some() {
            self.gateway.store("`.idempotency_key(..)`")?;
        }
        let is_delayed_event =
            outgoing.destination == Destination::Subscribers && outgoing.due != Due::Now;
        if options.schedule_key.is_some() {
            self.gateway.store("`.schedule_key(..)`")?;
        } else if is_delayed_event && !limits.delays_events {
            self.gateway.store("a delayed event")?;
        } else if outgoing.due.delay(now) > limits.max_delay {
            let days = limits.max_delay.as_secs_f64() / 86_400.0;
            let problem = format!("the delay is longer than this broker's limit of {days:.1} days");
            return Err(Error::invalid(
                outgoing.envelope.message_type().unwrap_or_default(),
                problem,
            ));
        } else {
            return Ok(Parcel::Direct(outgoing));
        }
        Ok(Parcel::Waiting(WaitingChange::add(options.schedule_key.clone(), outgoing)))
    }

    pub(crate) fn address(
        &self,
        draft: Draft,
        options: &Options,
        cause: Option<&Cause<'_>>,
        now: SystemTime,
    ) -> Result<Outgoing, Error> {
        let Draft { name, kind, body } = draft;
        let name = &*name;
        options.check(now).map_err(invalid(name))?;
        let destination = match (kind, &options.to) {
            (Kind::Event, _) => Destination::Subscribers,
            (Kind::Command { .. }, Some(endpoint)) => Destination::Queue(endpoint.clone()),
            (Kind::Command { to }, None) => {
                Destination::Queue(self.routes.endpoint_for(name, to).map_err(invalid(name))?)
            }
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
        let to = if let Destination::Queue(queue) = &destination { queue } else { name };
        telemetry::propagate(
            self.gateway.system,
            to,
            cause.map(|cause| cause.incoming),
            &mut headers,
        );
        headers.merge(&options.headers);
        headers.merge(&options.own_headers);
        if headers.size() > MAX_HEADER_BYTES {
            let problem =
                format!("the headers are {} bytes, and the limit is 32 KiB", headers.size());
            return Err(invalid(name)(problem));
        }

        let envelope = Envelope { headers, body };
        let transport = &self.gateway.broker().transport;
        transport.check(&envelope).map_err(|refusal| invalid(name)(refusal.to_string()))?;
        Ok(Outgoing { destination, due: options.due, envelope })
    }
}

fn invalid(message_type: &str) -> impl Fn(String) -> Error {
    move |problem| Error::invalid(message_type, problem)
}
