use std::process::Command as Process;
use std::time::Duration;

use busway::DeadReason;
use busway::prelude::*;
use busway_test::Harness;

use crate::messages;

const DAY: Duration = Duration::from_hours(24);

messages! {
    #[derive(Command)] struct Place(u32);
    #[derive(Command)] struct Remind(u32);
    #[derive(Command)] #[message(to = "depot")] struct Ship(u32);
    #[derive(Command)] struct Unrouted(u32);
    #[derive(Command)] #[message(reply = u32)] struct Double(u32);
    #[derive(Event)] struct Placed(u32);
    #[derive(Event)] struct Paid(u32);
    #[derive(Default)] struct Invoice { reminders: u32 }
}

impl SagaState for Invoice {
    const NAME: &str = "invoice";
}

async fn place(Place(order): Place, ctx: Context) -> Result<(), BoxError> {
    tokio::time::sleep(Duration::from_secs(40)).await;
    ctx.send(Ship(order)).await?;
    ctx.send(Unrouted(order)).await?;
    ctx.send(Remind(order)).after(DAY).await?;
    Ok(ctx.publish(Placed(order)).await?)
}

fn shop() -> Endpoint {
    let remind = async |_: Remind| {};
    Endpoint::new("shop").handle(place).handle(remind.skip_if(async |cmd: Remind| cmd.0 == 2))
}

#[tokio::test]
async fn what_is_for_other_endpoints_is_recorded() {
    let mail = Endpoint::new("mail").handle(async |_: Placed| {});
    let harness = Harness::start([shop(), mail]).await;
    harness.send(Place(1)).await.unwrap();
    harness.until_idle().await;

    assert_eq!(harness.handled::<Place>(), [Place(1)]);
    assert_eq!(harness.sent::<Unrouted>(), [Unrouted(1)]);
    assert_eq!(harness.flow().at("depot").sent::<Ship>(), [Ship(1)]);
    assert_eq!(harness.flow().at("mail").handled::<Placed>(), [Placed(1)]);
    assert_eq!(harness.flow().at("shop").handled::<Placed>(), []);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_waits_for_the_clock() {
    let harness = Harness::start(shop()).await;
    let began = harness.now();
    harness.send_all([Place(1), Place(2)]).await.unwrap();
    harness.until_idle().await;
    assert!(harness.now() < began + Duration::from_secs(41));

    harness.advance(DAY - Duration::from_secs(1)).await;
    assert_eq!(harness.sent::<Remind>(), []);
    harness.advance(Duration::from_secs(1)).await;
    assert_eq!(harness.sent::<Remind>().len(), 2);
    assert_eq!(harness.handled::<Remind>(), [Remind(1)]);
    assert_eq!(harness.skipped::<Remind>(), [Remind(2)]);
}

#[tokio::test]
async fn idle_comes_after_the_whole_ladder_and_advance_goes_no_further_than_asked() {
    for ordered_and_packed in [false, true] {
        let failing = Endpoint::new("shop").handle(async |_: Place| Err::<(), _>("sold out"));
        let harness = match ordered_and_packed {
            true => Harness::start_with(|bus| bus.packing(), failing.ordered()).await,
            false => Harness::start(failing).await,
        };
        harness.send_all([Place(1), Place(1)]).await.unwrap();
        harness.advance(Duration::from_mins(12)).await;
        assert_eq!(harness.flow().dead_count(), 0);

        harness.until_idle().await;
        let dead = harness.dead::<Place>();
        assert_eq!((dead.len(), harness.sent::<Place>().len()), (2, 2));
        assert_eq!(
            (&dead[0].message, dead[0].reason, &*dead[0].error),
            (&Place(1), DeadReason::Failed, "sold out")
        );
    }
}

#[tokio::test]
async fn a_saga_shows_its_state_until_it_finishes() {
    async fn open(event: Placed, mut invoice: Saga<Invoice>) -> Result<(), busway::Error> {
        invoice.set_timeout("remind", DAY, Remind(event.0))
    }
    async fn remind(cmd: Remind, mut invoice: Saga<Invoice>) -> Result<(), busway::Error> {
        invoice.reminders += 1;
        invoice.set_timeout("remind", DAY, cmd)
    }
    let close = async |_: Paid, mut invoice: Saga<Invoice>| invoice.finish();
    let invoices = Endpoint::new("invoices")
        .handle(open.starts_saga(|event| event.0))
        .handle(remind.continues_saga(|cmd| cmd.0))
        .handle(close.continues_saga(|event| event.0));
    let harness = Harness::start(invoices).await;

    harness.publish(Placed(7)).await.unwrap();
    harness.advance(DAY * 5 / 2).await;
    assert_eq!(harness.saga(7).await, Some(Invoice { reminders: 2 }));
    assert_eq!(harness.saga::<Invoice>(8).await, None);

    harness.publish(Paid(7)).await.unwrap();
    harness.advance(DAY).await;
    assert_eq!(harness.saga::<Invoice>(7).await, None);
    assert_eq!(harness.sent::<Remind>().len(), 2);
}

#[tokio::test]
async fn requests_and_routes_work_as_on_any_bus() {
    let maths = Endpoint::new("maths").handle(async |cmd: Double| Ok::<_, BoxError>(cmd.0 * 2));
    let harness = Harness::start_with(|bus| bus.route::<Ship>("courier"), maths).await;
    assert_eq!(harness.request(Double(21)).await.unwrap(), 42);
    harness.send(Ship(1)).await.unwrap();
    assert_eq!(harness.flow().at("courier").sent::<Ship>(), [Ship(1)]);
}

#[tokio::test]
#[should_panic(expected = "send in a circle")]
async fn handlers_that_never_rest_fail_the_test() {
    let echo = async |cmd: Place, ctx: Context| ctx.send(cmd).await;
    let harness = Harness::start(Endpoint::new("shop").handle(echo)).await;
    harness.send_all(vec![Place(1); 64]).await.unwrap();
    harness.until_idle().await;
}

#[tokio::test]
#[should_panic(expected = "is it paused?")]
async fn an_endpoint_that_takes_nothing_fails_the_test() {
    let harness = Harness::start(shop()).await;
    harness.admin().set_paused("shop", true).await.unwrap();
    harness.advance(Duration::ZERO).await;
    harness.send(Place(1)).await.unwrap();
    harness.until_idle().await;
}

#[tokio::test]
#[should_panic(expected = "left == right")]
async fn a_wrong_expectation_fails() {
    let harness = Harness::start(shop()).await;
    harness.send(Place(1)).await.unwrap();
    harness.until_idle().await;
    assert_eq!(harness.sent::<Ship>(), [Ship(2)]);
}

#[test]
fn a_failed_assertion_prints_the_flow() {
    let mut this = Process::new(std::env::current_exe().unwrap());
    let printed = this.args(["a_wrong_expectation_fails", "--nocapture"]).output().unwrap().stderr;
    let printed = String::from_utf8(printed).unwrap();
    for line in ["  0:00:00.000  sent Place #", "shop sent Ship #", "to depot: 1", "shop handled"] {
        assert!(printed.contains(line), "{printed}");
    }
}
