pub(crate) mod chromium;
pub(crate) mod gate;
pub(crate) mod process;
pub(crate) mod shop;

use std::time::Duration;

/// Waits for something that only a poll can see.
pub(crate) async fn eventually(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect(what);
}
