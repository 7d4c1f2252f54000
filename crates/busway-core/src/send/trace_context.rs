//! The built-in send layer that carries a trace from a sender to the handler.

use super::Outbound;
use crate::envelope::header;

/// Writes the trace context of an outgoing message, so that its handler's span joins the trace.
#[cfg_attr(not(feature = "otel"), expect(unused_variables))]
pub(super) fn propagate(system: &str, message: &mut Outbound<'_>) {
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

#[cfg(feature = "otel")]
mod otel {
    use opentelemetry::propagation::{Injector, TextMapPropagator};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use super::Outbound;
    use crate::envelope::{Headers, header};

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
}
