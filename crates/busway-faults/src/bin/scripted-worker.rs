//! The worker that the fault tests and the soak start, signal and kill.

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    busway_faults::script::run().await
}
