//! Runs the Rust in the README and the book as doc tests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../../../", $path))] mod $name {})*
    };
}

pages! {
    readme: "README.md",
    messages_and_handlers: "book/src/messages-and-handlers.md",
    retries: "book/src/retries.md",
    delays: "book/src/delays.md",
    cancellation: "book/src/cancellation.md",
    idempotency: "book/src/idempotency.md",
    sagas: "book/src/sagas.md",
    jobs: "book/src/jobs.md",
    history: "book/src/operations/history.md",
    middleware: "book/src/middleware.md",
    requests: "book/src/patterns/requests.md",
    batches: "book/src/patterns/batches.md",
    order: "book/src/patterns/order.md",
    flow_control: "book/src/flow-control.md",
    priorities: "book/src/patterns/priorities.md",
    debouncing: "book/src/patterns/debouncing.md",
    dependencies: "book/src/patterns/dependencies.md",
    packing: "book/src/patterns/packing.md",
    choosing: "book/src/reference/choosing.md",
    memory: "book/src/transports/memory.md",
}

#[cfg(feature = "postgres")]
pages! {
    transactions: "book/src/transactions.md",
}
