//! A saga that counts, and has one timeout.

use std::time::Duration;

use super::prelude::*;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Counter(pub(crate) i32);

impl SagaState for Counter {
    const NAME: &str = "counter";
}

/// Starts the instance with this key, which publishes [`OPENED`] if it is new.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "counter.open", to = "inbox")]
pub(crate) struct Open(pub(crate) i32);

pub(crate) const OPENED: i32 = -1;

/// A step of the instance with this key.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "counter.step", to = "inbox")]
pub(crate) struct Step(pub(crate) i32, pub(crate) Action);

#[derive(Serialize, Deserialize)]
pub(crate) enum Action {
    Add,
    /// Sets the timeout, which publishes the number.
    SetAlarm(Duration, i32),
    CancelAlarm,
    /// Finishes, and publishes the count.
    Close,
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "counter.alarm")]
pub(crate) struct Alarm {
    pub(crate) key: i32,
    pub(crate) number: i32,
}

/// With no ladder, so that a conflict which used a rung would leave a dead letter.
pub(crate) fn counters(rig: &Rig) -> Endpoint {
    let gate = Gate::new();
    gate.open();
    counters_with_alarms_held_at(rig, &gate)
}

pub(crate) fn counters_with_alarms_held_at(rig: &Rig, gate: &Gate) -> Endpoint {
    let hold = async |_: Alarm, gate: State<Gate>| gate.pass().await.map(|()| false);
    let ring =
        async |alarm: Alarm, ctx: Context, _: Saga<Counter>| ctx.publish(News(alarm.number)).await;
    rig.inbox()
        .state(gate.clone())
        .handle(open.starts_saga(|open| open.0))
        .handle(step.continues_saga(|step| step.0))
        .handle(ring.continues_saga(|alarm| alarm.key).skip_if(hold))
}

async fn open(_: Open, ctx: Context, counter: Saga<Counter>) -> Result<(), BoxError> {
    if counter.is_new() {
        ctx.publish(News(OPENED)).await?;
    }
    Ok(())
}

async fn step(
    Step(key, action): Step,
    ctx: Context,
    mut counter: Saga<Counter>,
) -> Result<(), BoxError> {
    match action {
        Action::Add => {
            let before = counter.0;
            tokio::task::yield_now().await;
            counter.0 = before + 1;
        }
        Action::SetAlarm(delay, number) => {
            counter.set_timeout("alarm", delay, Alarm { key, number })?;
        }
        Action::CancelAlarm => counter.cancel_timeout("alarm"),
        Action::Close => {
            counter.finish();
            ctx.publish(News(counter.0)).await?;
        }
    }
    Ok(())
}
