use busway::header;
use busway::prelude::*;

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs", partition_key = account)]
struct Entry {
    account: u32,
}

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs", priority = "high")]
struct Urgent;

async fn noting_jobs(bus: &Bus) -> (Worker, Notes<Job>) {
    let notes = Notes::<Job>::new();
    (bus.start(jobs().state(notes.clone()).handle(note::<Job>)).await.unwrap(), notes)
}

#[tokio::test(start_paused = true)]
async fn a_type_gives_a_partition_key_or_a_priority_and_a_send_can_give_another() {
    let (bus, seen) = (Rig::new().without_store().bus().await, Notes::<String>::new());
    let see = async |_: Urgent, ctx: Context, seen: State<Notes<String>>| {
        seen.push(ctx.headers().get(header::PRIORITY).unwrap().into());
    };
    let see_key = async |_: Entry, ctx: Context, seen: State<Notes<String>>| {
        seen.push(ctx.headers().get(header::PARTITION_KEY).unwrap().into());
    };
    let _worker = bus.start(jobs().state(seen.clone()).handle(see).handle(see_key)).await.unwrap();
    let entries = [bus.send(Entry { account: 1 }), bus.send(Entry { account: 2 }).partition_key(3)];
    bus.send_all(entries).await.unwrap();
    bus.send_all([bus.send(Urgent), bus.send(Urgent).priority(Priority::Low)]).await.unwrap();
    sleep(secs(1)).await;

    let mut seen = seen.take();
    seen.sort();
    assert_eq!(seen, ["1", "3", "high", "low"]);
}

#[tokio::test(start_paused = true)]
async fn each_message_of_a_send_all_can_have_its_own_delay() {
    let bus = memory().await;
    let (_worker, notes) = noting_jobs(&bus).await;
    let each = [bus.send(Job(1)).after(secs(9)), bus.send(Job(2))];
    bus.send_all(each).after(secs(5)).await.unwrap();
    sleep(secs(6)).await;
    assert_eq!(notes.take(), [Job(2)]);
    sleep(secs(4)).await;
    assert_eq!(notes.take(), [Job(1)]);
}

#[tokio::test(start_paused = true)]
async fn a_high_command_passes_a_backlog_also_where_there_are_limits() {
    for has_limits in [false, true] {
        let (bus, notes) = (memory().await, Notes::<Job>::new());
        let slow = async |job: Job, notes: State<Notes<Job>>| {
            notes.push(job);
            sleep(millis(100)).await;
        };
        let handler =
            if has_limits { slow.concurrency_by(|_| "all", 1) } else { slow.configured() };
        let _worker =
            bus.start(jobs().concurrency(2).state(notes.clone()).handle(handler)).await.unwrap();
        bus.send_all((1..1000).map(Job)).await.unwrap();
        sleep(secs(2)).await;
        notes.take();

        bus.send(Job(0)).priority(Priority::High).await.unwrap();
        sleep(secs(1)).await;
        assert!(notes.take().contains(&Job(0)), "limits: {has_limits}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_never_goes_quiet_arrives_at_its_longest_wait() {
    let bus = memory().await;
    let (_worker, notes) = noting_jobs(&bus).await;
    for number in 0..25 {
        bus.send(Job(number)).debounce("page", secs(2), millis(9500)).await.unwrap();
        sleep(secs(1)).await;
    }
    assert_eq!(notes.take(), [Job(9), Job(19)]);
    sleep(millis(1100)).await;
    assert_eq!(notes.take(), [Job(24)]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_debounces_and_sends_uniquely_only_if_it_succeeds() {
    let bus = memory().await;
    let (_worker, notes) = noting_jobs(&bus).await;
    let react = async |Done(number), ctx: Context| {
        ctx.send(Job(number)).after(secs(30)).unique("k").await?;
        ctx.send(Job(number + 10)).debounce("k", secs(40), secs(90)).await?;
        if number.is_multiple_of(3) { Err(busway::permanent("no")) } else { Ok(()) }
    };
    let _other = bus.start(Endpoint::new("other").handle(react)).await.unwrap();
    for number in 0..4 {
        bus.publish(Done(number)).await.unwrap();
        sleep(secs(1)).await;
    }
    sleep(secs(60)).await;
    assert_eq!(notes.take(), [Job(1), Job(12)]);
}
