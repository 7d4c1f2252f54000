//! Aliases and upcasts, across a deploy.

use std::time::Duration;

use busway::prelude::*;
use busway::{DeadReason, Message, header};
use busway_test::Harness;

use crate::{Shared, messages};

const MINUTE: Duration = Duration::from_mins(1);

messages! {
    #[derive(Command)] #[message(name = "pay", to = "billing")]
    struct Pay { euros: u32 }

    #[derive(Command)] #[message(name = "charge", alias = "pay", to = "billing")]
    struct Charge { euros: u32 }

    #[derive(Command)] #[message(name = "charge.v2", upcast = Charge, to = "billing")]
    struct ChargeV2 { cents: u32 }

    #[derive(Command)] #[message(name = "charge.v3", upcast = ChargeV2, to = "billing")]
    struct ChargeV3 { amount: String }

    #[derive(Command)] #[message(name = "charge.v2", to = "billing")]
    struct Misshapen { euros: u32 }

    #[derive(Event)] #[message(name = "paid")]
    struct Paid { euros: u32 }

    #[derive(Event)] #[message(name = "charged", upcast = Paid)]
    struct Charged { cents: u32 }
}

impl From<Charge> for ChargeV2 {
    fn from(old: Charge) -> Self {
        Self { cents: old.euros * 100 }
    }
}

impl From<ChargeV2> for ChargeV3 {
    fn from(old: ChargeV2) -> Self {
        Self { amount: format!("{} cents", old.cents) }
    }
}

impl From<Paid> for Charged {
    fn from(old: Paid) -> Self {
        Self { cents: old.euros * 100 }
    }
}

/// An endpoint, and what its handler was given.
fn taking<M: Message<Reply = ()>>() -> (Endpoint, Shared<Vec<M>>) {
    let given = Shared::default();
    let take = async |message: M, State(given): State<Shared<Vec<M>>>| given.lock().push(message);
    (Endpoint::new("billing").state(given.clone()).handle(take), given)
}

/// A bus on which the test starts and stops versions of `billing`.
async fn bus() -> Harness {
    Harness::start(Endpoint::new("idle").unsubscribe::<Paid>()).await
}

async fn run_for_a_minute(harness: &Harness, endpoint: Endpoint) {
    let worker = harness.start(endpoint).await.unwrap();
    worker.run_until(harness.advance(MINUTE)).await.unwrap();
}

#[tokio::test]
async fn a_handler_takes_every_version_down_the_chain() {
    let (billing, given) = taking::<ChargeV3>();
    let harness = Harness::start(billing).await;
    harness.send(Pay { euros: 1 }).await.unwrap();
    harness.send(Charge { euros: 2 }).await.unwrap();
    harness.send(ChargeV2 { cents: 3 }).await.unwrap();
    harness.send(ChargeV3 { amount: "4 cents".into() }).await.unwrap();
    harness.until_idle().await;

    let amounts: Vec<_> = given.lock().iter().map(|charge| charge.amount.clone()).collect();
    assert_eq!(amounts, ["100 cents", "200 cents", "3 cents", "4 cents"]);
    assert_eq!(harness.handled::<ChargeV3>(), *given.lock());
}

#[tokio::test]
async fn batches_checks_and_saga_keys_see_the_new_type() {
    messages!(
        #[derive(Default)]
        struct Account(u32);
    );
    impl SagaState for Account {
        const NAME: &str = "account";
    }
    let add = async |cmd: ChargeV2, mut account: Saga<Account>| account.0 += cmd.cents;
    let add = add.starts_saga(|cmd| cmd.cents).skip_if(async |cmd: ChargeV2| cmd.cents == 200);
    let sums = Shared::<Vec<u32>>::default();
    let sum = async |events: Batch<Charged>, State(sums): State<Shared<Vec<u32>>>| {
        sums.lock().push(events.iter().map(|event| event.cents).sum());
    };
    let billing = Endpoint::new("billing").state(sums.clone()).handle(add).handle(sum);
    let harness = Harness::start(billing).await;
    harness.send_all([Pay { euros: 1 }, Pay { euros: 2 }]).await.unwrap();
    harness.publish(Paid { euros: 1 }).await.unwrap();
    harness.publish(Charged { cents: 5 }).await.unwrap();
    harness.until_idle().await;

    assert_eq!(harness.saga(100).await, Some(Account(100)));
    assert_eq!(harness.skipped::<Pay>(), [Pay { euros: 2 }]);
    assert_eq!(*sums.lock(), [105]);
}

#[tokio::test]
async fn an_endpoint_subscribes_to_former_names_and_unsubscribes_from_them() {
    let (harness, (billing, given)) = (bus().await, taking::<Charged>());
    let subscriptions = async || harness.admin().endpoints().await.unwrap().remove(0).subscribe;
    let worker = harness.start(billing).await.unwrap();
    harness.publish(Paid { euros: 1 }).await.unwrap();
    harness.publish(Charged { cents: 2 }).await.unwrap();
    worker.run_until(harness.advance(MINUTE)).await.unwrap();
    assert_eq!(*given.lock(), [Charged { cents: 100 }, Charged { cents: 2 }]);
    assert_eq!(subscriptions().await, ["charged", "paid"]);

    run_for_a_minute(&harness, Endpoint::new("billing").unsubscribe::<Charged>()).await;
    assert_eq!(subscriptions().await, [""; 0]);
}

#[tokio::test]
async fn an_old_worker_leaves_a_new_name_for_a_new_worker() {
    let (harness, (new, given)) = (bus().await, taking::<Charge>());
    harness.send(Charge { euros: 1 }).await.unwrap();
    run_for_a_minute(&harness, taking::<Pay>().0).await;
    harness.advance(MINUTE).await;
    run_for_a_minute(&harness, new).await;
    assert_eq!(*given.lock(), [Charge { euros: 1 }]);
}

#[tokio::test]
async fn a_retry_and_a_dead_letter_keep_the_old_name_and_body() {
    let (harness, attempts) = (bus().await, Shared::<Vec<(u32, u32)>>::default());
    let ladder = || Ladder::new([MINUTE * 3 / 2, Duration::ZERO]);
    harness.send(Pay { euros: 1 }).await.unwrap();
    let old = Endpoint::new("billing").retry(ladder()).handle(async |_: Pay| Err::<(), _>("down"));
    run_for_a_minute(&harness, old).await;

    let fail = async |cmd: ChargeV2, ctx: Context, State(seen): State<Shared<Vec<(u32, u32)>>>| {
        seen.lock().push((ctx.attempt(), cmd.cents));
        Err::<(), _>("still down")
    };
    let new = Endpoint::new("billing").retry(ladder()).state(attempts.clone()).handle(fail);
    run_for_a_minute(&harness, new).await;
    assert_eq!(*attempts.lock(), [(2, 100), (3, 100)]);
    assert_eq!(harness.dead::<Pay>()[0].message, Pay { euros: 1 });

    let (mended, given) = taking::<ChargeV2>();
    harness.admin().dead_letters("billing").replay().await.unwrap();
    run_for_a_minute(&harness, mended).await;
    assert_eq!(*given.lock(), [ChargeV2 { cents: 100 }]);
}

#[tokio::test]
async fn what_was_completed_before_a_rename_is_a_duplicate_after_it() {
    let (harness, (new, given)) = (bus().await, taking::<ChargeV2>());
    let send = async || harness.send(Pay { euros: 1 }).header(header::ID, "one").await.unwrap();
    send().await;
    run_for_a_minute(&harness, taking::<Pay>().0.idempotent()).await;
    send().await;
    run_for_a_minute(&harness, new.idempotent()).await;

    assert_eq!((harness.handled::<Pay>().len(), harness.skipped::<Pay>().len()), (1, 1));
    assert_eq!(*given.lock(), []);
}

#[tokio::test]
async fn a_body_that_does_not_fit_its_own_version_is_dead_lettered() {
    let harness = Harness::start(taking::<ChargeV3>().0).await;
    harness.send(Misshapen { euros: 1 }).await.unwrap();
    harness.until_idle().await;
    assert_eq!(harness.dead::<Misshapen>()[0].reason, DeadReason::WrongShape);
}

#[tokio::test]
async fn one_endpoint_cannot_take_a_name_as_two_types() {
    let both = taking::<Charge>().0.handle(async |_: Pay| {});
    let error = bus().await.start(both).await.unwrap_err().to_string();
    assert!(error.contains("share the wire name `pay`"), "{error}");
}
