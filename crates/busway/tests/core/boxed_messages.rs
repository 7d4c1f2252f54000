use busway::prelude::*;
use busway::{AnyMessage, DeadReason, Error};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(name = "bank.transfer", to = "bank")]
struct Transfer {
    wei: u128,
    debt: i128,
    rate: f64,
}

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
struct Approve {
    then: Box<dyn AnyCommand>,
    announce: Vec<Box<dyn AnyEvent>>,
}

async fn approve(cmd: Approve, ctx: Context) -> Result<(), busway::Error> {
    ctx.send(cmd.then).after(secs(60)).await?;
    ctx.publish_all(cmd.announce).await
}

fn approval(command: impl Command) -> Approve {
    Approve { then: Box::new(command), announce: Vec::new() }
}

#[tokio::test(start_paused = true)]
async fn a_message_inside_another_is_sent_later_by_its_own_route() {
    let (bus, transfers, events) = (memory().await, Notes::<Transfer>::new(), Notes::<Done>::new());
    let bank = Endpoint::new("bank").state(transfers.clone()).state(events.clone());
    let bank = bank.handle(note::<Transfer>).handle(note::<Done>);
    let _worker = bus.start([jobs().handle(approve), bank]).await.unwrap();

    let transfer = Transfer { wei: u128::MAX, debt: i128::MIN, rate: 0.1 + 0.2 };
    let then = Box::new(approval(transfer.clone()));
    bus.send(Approve { then, announce: vec![Box::new(Done(1))] }).await.unwrap();
    sleep(secs(121)).await;
    assert_eq!(events.take(), [Done(1)]);
    assert_eq!(transfers.take(), [transfer]);
}

#[test]
fn a_boxed_command_is_an_object_under_its_wire_name() {
    let body = approval(Job(7)).message_body().unwrap();
    assert_eq!(body, r#"{"then":{"Job":7},"announce":[]}"#);
    let read: Approve = serde_json::from_slice(&body).unwrap();
    assert_eq!(read.then.downcast_ref::<Job>(), Some(&Job(7)));
    assert_eq!(read.then.downcast_ref::<Transfer>(), None);
}

#[tokio::test(start_paused = true)]
async fn a_float_that_json_lacks_is_refused_inside_a_box_too() {
    let transfer = Transfer { wei: 1, debt: 0, rate: f64::NAN };
    assert_says(memory().await.send(approval(transfer)).await.unwrap_err(), &["NaN"]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_inner_type_climbs_the_ladder_for_a_newer_worker() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    let _worker = bus.start(jobs().retry(Ladder::new([secs(1)])).handle(approve)).await.unwrap();
    rig.send_foreign(&[("type", "Approve")], r#"{"then":{"Newer":1},"announce":[]}"#).await;
    sleep(secs(2)).await;
    let letter = only_dead_letter(&bus).await;
    assert_eq!((letter.reason(), letter.attempts()), (DeadReason::WrongShape, 2));
    assert_says(letter.error(), &["Newer"]);
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "twin", to = "jobs")]
struct Castor;

#[derive(Serialize, Deserialize, Command)]
#[message(name = "twin")]
struct Pollux;

#[tokio::test(start_paused = true)]
async fn a_type_that_shares_its_wire_name_is_sent_alone_and_refused_in_a_box() {
    let bus = memory().await;
    for boxed in [approval(Castor), approval(Pollux)] {
        let error = bus.send(boxed).await.unwrap_err();
        assert!(matches!(error, Error::Invalid { .. }), "{error}");
        assert_says(error, &["boxed `twin`", "share that wire name", "#[message(name"]);
    }
    bus.send(Castor).await.unwrap();
    assert_eq!(depth(&bus).await.ready, 1);
}

#[tokio::test(start_paused = true)]
async fn a_box_that_arrives_under_a_shared_wire_name_says_how_to_mend_that() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    let _worker = bus.start(jobs().retry(Ladder::none()).handle(approve)).await.unwrap();
    rig.send_foreign(&[("type", "Approve")], r#"{"then":{"twin":null},"announce":[]}"#).await;
    settle().await;
    assert_says(only_dead_letter(&bus).await.error(), &["twin", "share that wire name"]);
}
