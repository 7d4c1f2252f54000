//! Spans, by OpenTelemetry's messaging conventions.

use tracing::Span;

use crate::envelope::{Envelope, header};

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

/// Fields that only an exporter reads stay out of plain logs.
const OTEL: bool = cfg!(feature = "otel");

#[cfg(feature = "otel")]
mod otel {
    use opentelemetry::propagation::{Extractor, TextMapPropagator};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use crate::envelope::Headers;

    pub(super) fn continue_trace(span: &Span, headers: &Headers) {
        if !span.is_disabled() {
            let empty = opentelemetry::Context::new();
            // It fails only where no OpenTelemetry layer is listening.
            let _ = span
                .set_parent(TraceContextPropagator::new().extract_with_context(&empty, headers));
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
