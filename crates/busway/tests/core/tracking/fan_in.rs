use busway::prelude::*;

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
struct Assemble;

type Calls = Notes<(usize, usize)>;

fn assembling(calls: &Calls) -> Endpoint {
    let assemble = async |_: Assemble, ctx: Context, calls: State<Calls>| {
        calls.push(ctx.children().map(|it| (it.total, it.failed)).unwrap());
    };
    jobs().state(calls.clone()).handle(assemble)
}

async fn calls_back_once_through_crashes(children: u32) {
    let (bus, calls) = (memory().await, Calls::new());
    let child = async |Job(number), ctx: Context| {
        sleep(millis(10)).await;
        match (number % 100, ctx.attempt()) {
            (0, _) => Err(busway::permanent("no")),
            (1, 1) => Err("not yet".into()),
            _ => Ok(()),
        }
    };
    bus.send_all((0..children).map(Job)).then(Assemble).await.unwrap();
    for life in [35, 60, 200] {
        let worker = bus.start(assembling(&calls).handle(child)).await.unwrap();
        sleep(millis(life)).await;
        worker.abort().await;
    }
    assert_eq!(calls.take(), []);

    let _worker = bus.start(assembling(&calls).handle(child)).await.unwrap();
    sleep(secs(600)).await;
    assert_eq!(calls.take(), [(children as usize, children as usize / 100)]);

    bus.admin().dead_letters("jobs").replay().await.unwrap();
    sleep(secs(600)).await;
    assert_eq!(calls.take(), []);
}

#[tokio::test(start_paused = true)]
async fn three_thousand_children() {
    calls_back_once_through_crashes(3000).await;
}

#[tokio::test(start_paused = true)]
async fn with_no_children_the_callback_comes_at_once_or_after_its_own_delay() {
    let (bus, calls) = (memory().await, Calls::new());
    let _worker = bus.start(assembling(&calls).handle(ignore::<Job>)).await.unwrap();
    bus.send_all([] as [Job; 0]).then(Assemble).await.unwrap();
    bus.send_all([Job(1)]).after(secs(10)).then(bus.send(Assemble).after(secs(10))).await.unwrap();
    sleep(secs(19)).await;
    assert_eq!(calls.take(), [(0, 0)]);
    sleep(secs(2)).await;
    assert_eq!(calls.take(), [(1, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_runs_twice_starts_one_fan_in() {
    let (rig, calls) = (Rig::new(), Calls::new());
    let bus = rig.bus().await;
    let split = async |_: Done, ctx: Context| ctx.send_all((0..3).map(Job)).then(Assemble).await;
    let _worker = bus.start(assembling(&calls).handle(split).handle(ignore::<Job>)).await.unwrap();
    for _ in 0..2 {
        bus.publish(Done(1)).header(busway::header::ID, "same").await.unwrap();
        sleep(secs(5)).await;
    }
    assert_eq!(calls.take(), [(3, 0)]);
}

mod slow {
    #[tokio::test(start_paused = true)]
    #[ignore = "takes a minute"]
    async fn a_hundred_thousand_children() {
        super::calls_back_once_through_crashes(100_000).await;
    }
}
