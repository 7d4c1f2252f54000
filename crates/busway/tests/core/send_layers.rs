use busway::Outbound;
use busway::prelude::*;

use crate::support::*;

#[derive(Default, Serialize, Deserialize)]
struct Order;

impl SagaState for Order {
    const NAME: &str = "order";
}

#[tokio::test(start_paused = true)]
async fn a_layer_changes_sends_timeouts_and_ticks_once_each() {
    let add_a_zero = |message: &mut Outbound<'_>| {
        message.set_body([&message.envelope().body[..], b"0"].concat());
        Ok(())
    };
    let bus = busway::connect("memory:").packing().on_send(add_a_zero).await.unwrap();
    let open = async |Done(number), mut order: Saga<Order>| {
        order.set_timeout("late", secs(1), Job(number + 1))
    };
    let (notes, once_a_day) = (Notes::<Job>::new(), Schedule::every(secs(24 * 3600)));
    let endpoint = jobs().state(notes.clone()).recurring("tick", once_a_day, Job(4));
    let endpoint = endpoint.handle(note::<Job>).handle(open.starts_saga(|done| done.0));
    let _worker = bus.start(endpoint).await.unwrap();

    bus.send_all([Job(1), Job(2)]).await.unwrap();
    bus.publish(Done(3)).await.unwrap();
    sleep(secs(24 * 3600)).await;

    let mut numbers = Vec::from_iter(notes.take().into_iter().map(|job| job.0));
    numbers.sort_unstable();
    assert_eq!(numbers, [10, 20, 40, 310]);
}

#[tokio::test(start_paused = true)]
async fn a_header_follows_what_handlers_send_unless_a_send_sets_its_own() {
    let bus = busway::connect("memory:").propagate("tenant").await.unwrap();
    let forward = async |_: Job, ctx: Context| {
        ctx.publish(Done(1)).await?;
        ctx.publish(Done(2)).header("tenant", "globex").await
    };
    let listen = async |_: Done, ctx: Context, seen: State<Notes<Option<String>>>| {
        seen.push(ctx.headers().get("tenant").map(str::to_owned));
    };
    let seen = Notes::<Option<String>>::new();
    let endpoint = jobs().concurrency(1).state(seen.clone()).handle(forward).handle(listen);
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send(Job(1)).header("tenant", "acme").await.unwrap();
    bus.send(Job(2)).await.unwrap();
    settle().await;
    let expected = [Some("acme"), Some("globex"), None, Some("globex")];
    assert_eq!(seen.take(), expected.map(|tenant| tenant.map(str::to_owned)));
}

#[tokio::test(start_paused = true)]
async fn a_layer_can_refuse_a_send_and_cannot_get_round_a_limit() {
    let bus = busway::connect("memory:").on_send(|message| {
        match &*message.envelope().body {
            b"0" => return Err("not today".into()),
            b"1" => message.headers_mut().remove("id"),
            b"2" => message.headers_mut().set("busway-doomed", true),
            b"3" => message.headers_mut().set("large", "x".repeat(40_000)),
            _ => message.set_body("{"),
        }
        Ok(())
    });
    let bus = bus.await.unwrap();
    for (number, cause) in
        (0..).zip(["not today", "id is empty", "Busway's own", "32 KiB", "not JSON"])
    {
        assert_says(bus.send(Job(number)).await.unwrap_err(), &["Job cannot be sent", cause]);
    }
    assert!(bus.admin().endpoints().await.unwrap().is_empty());
}
