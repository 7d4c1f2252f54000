//! Spans, by OpenTelemetry's messaging conventions.

use tracing::Span;

use crate::envelope::{Envelope, header};
use crate::transport::{Capabilities, Outgoing};

/// The span of one attempt, which continues the trace of the message's sender.
pub(crate) fn process_span(
    system: &str,
    endpoint: &str,
    handler: &str,
    message: &Envelope,
) -> Span {
    let span = tracing::info_span!(
        "process",
        otel.name = OTEL.then(|| format!("process {endpoint}")),
        otel.kind = OTEL.then_some("consumer"),
        otel.status_code = tracing::field::Empty,
        "error.type" = tracing::field::Empty,
        messaging.system = OTEL.then_some(system),
        messaging.operation.name = OTEL.then_some("process"),
        "messaging.operation.type" = OTEL.then_some("process"),
        messaging.destination.name = endpoint,
        messaging.message.id = message.id(),
        messaging.message.conversation_id = message.headers.get(header::CORRELATION_ID),
        busway.message_type = message.message_type(),
        busway.handler = handler,
        busway.attempt = message.count(header::ATTEMPTS).saturating_add(1),
    );
    #[cfg(feature = "otel")]
    otel::continue_trace(&span, &message.headers);
    span
}

/// The span of one round trip that stores these messages. It belongs to the trace of the first that
/// has one, and is linked to the others.
#[cfg(feature = "otel")]
pub(crate) fn send_span(broker: &Capabilities, batch: &[Outgoing]) -> Span {
    let mut traced =
        batch.iter().filter(|it| it.envelope.headers.get(header::TRACE_PARENT).is_some());
    let Some(Outgoing { destination, envelope, .. }) = traced.next() else { return Span::none() };
    let destination = destination.queue().or(envelope.message_type()).unwrap_or_default();
    let span = tracing::info_span!(
        parent: None,
        "send",
        otel.name = format!("send {destination}"),
        otel.kind = "client",
        otel.status_code = tracing::field::Empty,
        "error.type" = tracing::field::Empty,
        server.address = broker.address,
        messaging.system = broker.system,
        messaging.operation.name = "send",
        "messaging.operation.type" = "send",
        messaging.destination.name = destination,
        messaging.batch.message_count = batch.len(),
    );
    otel::continue_trace(&span, &envelope.headers);
    traced.for_each(|other| otel::link(&span, &other.envelope.headers));
    span
}

#[cfg(not(feature = "otel"))]
pub(crate) fn send_span(_: &Capabilities, _: &[Outgoing]) -> Span {
    Span::none()
}

pub(crate) fn record_failure(span: &Span, reason: &str) {
    span.record("error.type", reason).record("otel.status_code", OTEL.then_some("error"));
}

/// Fields that only an exporter reads stay out of plain logs.
const OTEL: bool = cfg!(feature = "otel");

#[cfg(feature = "otel")]
mod otel {
    use opentelemetry::Context;
    use opentelemetry::propagation::{Extractor, TextMapPropagator};
    use opentelemetry::trace::TraceContextExt;
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use crate::envelope::Headers;

    pub(super) fn continue_trace(span: &Span, headers: &Headers) {
        if !span.is_disabled() {
            // It fails only where no OpenTelemetry layer is listening.
            let _ = span.set_parent(context_in(headers));
        }
    }

    pub(super) fn link(span: &Span, headers: &Headers) {
        if !span.is_disabled() {
            span.add_link(context_in(headers).span().span_context().clone());
        }
    }

    fn context_in(headers: &Headers) -> Context {
        TraceContextPropagator::new().extract_with_context(&Context::new(), headers)
    }

    impl Extractor for Headers {
        fn get(&self, name: &str) -> Option<&str> {
            Headers::get(self, name)
        }

        fn keys(&self) -> Vec<&str> {
            self.iter().map(|(name, _)| name).collect()
        }
    }
}
