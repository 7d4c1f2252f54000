//! One of an endpoint's queues. While it is empty, a task waits on it, so that it costs the others'
//! fetches nothing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::envelope::Priority;
use crate::transport::{BrokerError, Delivery, Outcome, Receiver, Settlement};

/// What a wait has brought goes back after this long, since nothing renews its lease.
const PATIENCE: Duration = Duration::from_millis(50);

pub(super) type Fetched = Result<Vec<Delivery>, BrokerError>;

/// What the lanes of one receiver share.
#[derive(Clone)]
pub(super) struct Signals {
    /// A wait has ended.
    pub(super) arrival: Arc<Notify>,
    pub(super) closing: CancellationToken,
    /// Whether messages have leases. An exclusive reader's do not, and must stay in their order.
    pub(super) leases: bool,
}

pub(super) struct Lane {
    pub(super) priority: Priority,
    /// It rises while the lane has messages, and falls with each that it gives.
    credit: i32,
    wait: Option<Wait>,
}

struct Wait {
    ended: Arc<Mutex<Option<Fetched>>>,
    task: JoinHandle<()>,
}

impl Lane {
    pub(super) fn new(priority: Priority) -> Self {
        Self { priority, credit: 0, wait: None }
    }

    /// Whether it may have messages.
    pub(super) fn is_ready(&self) -> bool {
        self.wait.as_ref().is_none_or(|wait| wait.ended.lock().is_some())
    }

    /// What its wait has brought, if that has ended. It may then be fetched from again.
    pub(super) fn end_wait(&mut self) -> Fetched {
        let ended = self.wait.as_ref().and_then(|wait| wait.ended.lock().take());
        self.wait.take_if(|_| ended.is_some());
        ended.unwrap_or(Ok(Vec::new()))
    }

    pub(super) fn begin_wait(
        &mut self,
        receiver: Arc<dyn Receiver>,
        waiting: impl Future<Output = Fetched> + Send + 'static,
        Signals { arrival, closing, leases }: Signals,
    ) {
        let ended = Arc::<Mutex<Option<Fetched>>>::default();
        let result = Arc::clone(&ended);
        let task = tokio::spawn(async move {
            let Some(fetched) = closing.run_until_cancelled(waiting).await else { return };
            let has_leases = leases && fetched.as_ref().is_ok_and(|it| !it.is_empty());
            *result.lock() = Some(fetched);
            arrival.notify_one();
            if has_leases {
                closing.run_until_cancelled(tokio::time::sleep(PATIENCE)).await;
                let left =
                    result.lock().as_mut().and_then(|it| it.as_mut().ok()).map(std::mem::take);
                let release = |it: Delivery| Settlement::new(it.receipt, Outcome::Release);
                let releases = Vec::from_iter(left.into_iter().flatten().map(release));
                if !releases.is_empty() {
                    // If this fails, they return when their leases end.
                    let _ = receiver.settle(&releases).await;
                }
            }
        });
        self.wait = Some(Wait { ended, task });
    }

    /// Waits for its task, once `closing` is cancelled.
    pub(super) async fn close(&mut self) {
        if let Some(wait) = self.wait.take() {
            let _ = wait.task.await;
        }
    }

    fn weight(&self) -> i32 {
        match self.priority {
            Priority::High => 16,
            Priority::Normal => 4,
            Priority::Low => 1,
        }
    }
}

/// Shares out `max` messages among the lanes that are not waiting, by smooth weighted round robin.
pub(super) fn shares(lanes: &mut [Lane], max: usize) -> Vec<usize> {
    let mut shares = vec![0; lanes.len()];
    let lanes = lanes.iter_mut().zip(&mut shares).filter(|(lane, _)| lane.wait.is_none());
    let mut ready = Vec::from_iter(lanes);
    let total: i32 = ready.iter().map(|(lane, _)| lane.weight()).sum();
    for _ in 0..max {
        ready.iter_mut().for_each(|(lane, _)| lane.credit += lane.weight());
        if let Some((lane, share)) = ready.iter_mut().max_by_key(|(lane, _)| lane.credit) {
            lane.credit -= total;
            **share += 1;
        }
    }
    shares
}
