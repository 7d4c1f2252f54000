use std::time::SystemTime;

use super::{Schedule, stored, ticks};
use crate::gateway::StoreHandle;
use crate::store::BrokerError;

/// A schedule, as an operator sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecurringMessage {
    /// Its name. One that an endpoint declares has the endpoint's name and a slash in front.
    pub name: String,
    /// When it ticks, such as `0 9 * * * in Europe/Paris` or `every 5000 ms`.
    pub rule: String,
    /// Its next tick, if it has one. A time that has passed means that no bus has sent it yet.
    pub next_tick: Option<SystemTime>,
    /// The wire name of what it sends. It is known only for a schedule that was made at run time.
    pub message_type: Option<String>,
}

/// Every schedule of a bus, soonest first.
pub(crate) async fn list(
    store: &StoreHandle,
    now: SystemTime,
) -> Result<Vec<RecurringMessage>, BrokerError> {
    let mut all = Vec::new();
    for declared in store.scan_all(ticks::KIND, store.bus()).await? {
        let (name, rule) = (declared.name, declared.record.value);
        let next_tick = Schedule::of_rule(&rule).next_after(now);
        all.push(RecurringMessage { name, rule, next_tick, message_type: None });
    }
    all.extend(stored::all(store).await?.into_iter().map(|tick| RecurringMessage {
        name: tick.name().to_owned(),
        rule: tick.rule().to_owned(),
        next_tick: Some(tick.time),
        message_type: tick.message.message_type().map(str::to_owned),
    }));
    all.sort_by(|a, b| (a.next_tick, &a.name).cmp(&(b.next_tick, &b.name)));
    all.dedup_by(|a, b| a.name == b.name && a.message_type == b.message_type);
    Ok(all)
}
