//! One trace, from a request through the outbox, a delay and a retry, in a real exporter.

#![cfg(test)]

use std::time::Duration;

use busway::prelude::*;
use opentelemetry::trace::{SpanKind, Status, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use tracing::Instrument;
use tracing_subscriber::layer::SubscriberExt;

#[derive(Serialize, Deserialize, Command)]
struct Book;

#[derive(Serialize, Deserialize, Command)]
struct Charge;

#[derive(Default, Serialize, Deserialize)]
struct Booking;

impl SagaState for Booking {
    const NAME: &str = "booking";
}

/// A saga's sends go through the store's outbox.
async fn book(_: Book, _: Saga<Booking>, ctx: Context) -> Result<(), busway::Error> {
    ctx.send(Charge).after(Duration::from_secs(60)).await
}

async fn charge(_: Charge, ctx: Context) -> Result<(), &'static str> {
    let _call = tracing::info_span!("provider").entered();
    if ctx.attempt() == 1 { Err("declined") } else { Ok(()) }
}

fn attribute(span: &SpanData, key: &str) -> Option<String> {
    let found = span.attributes.iter().find(|attribute| attribute.key.as_str() == key);
    found.map(|attribute| attribute.value.to_string())
}

#[tokio::test(start_paused = true)]
async fn one_trace_runs_through_send_outbox_delay_retry_and_handler() {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    // Packing makes even a send to memory a round trip, which has a span.
    let bus = busway::connect("memory:").packing().await.unwrap();
    let desk = Endpoint::new("desk").handle(book.starts_saga(|_| 1));
    let worker = bus.start([desk, Endpoint::new("billing").handle(charge)]).await.unwrap();

    async { bus.send(Book).await }.instrument(tracing::info_span!("request")).await.unwrap();
    tokio::time::sleep(Duration::from_secs(120)).await;
    worker.shutdown().await.unwrap();

    let spans = exporter.get_finished_spans().unwrap();
    let parent = |span: &SpanData| {
        spans.iter().find(|other| other.span_context.span_id() == span.parent_span_id)
    };
    let calls: Vec<_> = spans.iter().filter(|span| span.name == "provider").collect();
    assert_eq!(calls.len(), 2);
    for call in &calls {
        let ancestry = std::iter::successors(Some(*call), |span| parent(span));
        assert_eq!(
            ancestry.map(|span| &*span.name).collect::<Vec<_>>(),
            [
                "provider",
                "process billing",
                "create billing",
                "process desk",
                "create desk",
                "request"
            ],
        );
    }
    assert!(
        spans.iter().all(|span| span.span_context.trace_id() == calls[0].span_context.trace_id())
    );

    let send = spans.iter().find(|span| span.name == "send desk").unwrap();
    assert_eq!((&send.span_kind, &*parent(send).unwrap().name), (&SpanKind::Client, "create desk"));

    let [failed, succeeded] = [0, 1].map(|attempt| parent(calls[attempt]).unwrap());
    let created = parent(failed).unwrap();
    assert_eq!((&failed.span_kind, &created.span_kind), (&SpanKind::Consumer, &SpanKind::Producer));
    assert!(matches!(failed.status, Status::Error { .. }) && succeeded.status == Status::Unset);
    assert_eq!(attribute(failed, "error.type").unwrap(), "failed");
    assert_eq!(attribute(succeeded, "busway.attempt").unwrap(), "2");
    assert_eq!(attribute(succeeded, "messaging.operation.type").unwrap(), "process");
    assert_eq!(attribute(succeeded, "messaging.destination.name").unwrap(), "billing");
    assert_eq!(
        attribute(succeeded, "messaging.message.id"),
        attribute(created, "messaging.message.id")
    );
}
