mod jobs;
mod node;
mod vhost;

use std::time::Duration;

pub(crate) use jobs::*;
pub(crate) use node::Node;
pub(crate) use vhost::Vhost;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it took too long")
}

/// For a state of the broker that nothing signals.
pub(crate) async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    in_time(async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
