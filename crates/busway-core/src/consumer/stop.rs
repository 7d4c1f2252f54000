use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::{Consumer, Process};

/// The most of the shutdown timeout that is kept for handing messages back.
const TIME_TO_HAND_BACK: Duration = Duration::from_secs(5);

impl<P: Process> Consumer<P> {
    /// Hands back what has not started, lets handlers finish while there is time, and hands back
    /// those that do not.
    pub(super) async fn wind_down(&self, mut fetching: JoinSet<()>, mut chores: JoinSet<()>) {
        let timeout = self.settings.shutdown_timeout;
        let end = Instant::now() + timeout;
        let queue = self.status.name();
        self.status.set_stopping();
        self.hold_back(|holding| holding.stopping = true);

        let finished = self.until(|holding| (holding.running == 0).then_some(()));
        if timeout_at(end - (timeout / 4).min(TIME_TO_HAND_BACK), finished).await.is_err() {
            let cancelled = self.change(|holding| holding.release(|_| true));
            tracing::warn!(queue, cancelled, "handlers were cancelled to stop in time");
        }

        let handed_back = timeout_at(end, async {
            fetching.join_next().await;
            self.until(|holding| holding.is_empty().then_some(())).await;
            chores.shutdown().await;
            self.receiver.close().await
        });
        if !matches!(handed_back.await, Ok(Ok(()))) {
            tracing::warn!(queue, "stopped without the broker; it will deliver what we held again");
        }
    }
}
