//! Spans, by OpenTelemetry's messaging conventions, and the trace context that rides in headers.

use tracing::Span;

use crate::envelope::{Envelope, header};
use crate::send::Outbound;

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

pub(crate) fn record_failure(span: &Span, reason: &str) {
    span.record("error.type", reason).record("otel.status_code", OTEL.then_some("error"));
}

/// Writes the trace context of an outgoing message, so that its handler's span joins the trace.
#[cfg_attr(not(feature = "otel"), expect(unused_variables))]
pub(crate) fn propagate(system: &str, message: &mut Outbound<'_>) {
    let has_trace =
        |message: &Outbound<'_>| message.envelope().headers.get(header::TRACE_PARENT).is_some();
    #[cfg(feature = "otel")]
    if !has_trace(message) {
        otel::inject(system, message);
    }
    // A service that records no traces must not break the trace that runs through it.
    if !has_trace(message) {
        message.propagate(header::TRACE_PARENT);
        message.propagate(header::TRACE_STATE);
    }
}

/// Fields that only an exporter reads stay out of plain logs.
const OTEL: bool = cfg!(feature = "otel");

#[cfg(feature = "otel")]
mod otel {
    use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use crate::envelope::{Headers, header};
    use crate::send::Outbound;

    pub(super) fn continue_trace(span: &Span, headers: &Headers) {
        if !span.is_disabled() {
            let empty = opentelemetry::Context::new();
            // It fails only where no OpenTelemetry layer is listening.
            let _ = span
                .set_parent(TraceContextPropagator::new().extract_with_context(&empty, headers));
        }
    }

    /// Sends share round trips, so each message gets the span that the conventions call `create`.
    pub(super) fn inject(system: &str, message: &mut Outbound<'_>) {
        let headers = &message.envelope().headers;
        let destination =
            message.destination().queue().or(headers.get(header::TYPE)).unwrap_or_default();
        let span = tracing::info_span!(
            "create",
            otel.name = format!("create {destination}"),
            otel.kind = "producer",
            messaging.system = system,
            messaging.operation.name = "create",
            "messaging.operation.type" = "create",
            messaging.destination.name = destination,
            messaging.message.id = headers.get(header::ID),
            busway.message_type = headers.get(header::TYPE),
        );
        if !span.is_disabled() {
            TraceContextPropagator::new().inject_context(&span.context(), message.headers_mut());
        }
    }

    impl Injector for Headers {
        fn set(&mut self, name: &str, value: String) {
            if !value.is_empty() {
                Headers::set(self, name, value);
            }
        }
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
