use std::fmt::Debug;

use busway::prelude::*;
use busway::{Kind, Message};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(name = "billing.charge_card", to = "billing")]
#[serde(rename_all = "camelCase")]
struct ChargeCard {
    order_id: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
struct Sweep;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
struct Move(i8, i8);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
enum Door {
    Open,
    Lock { code: u16 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Event)]
#[message(name = "parcel.status")]
#[serde(tag = "status")]
enum Parcel {
    Sent { carrier: String },
}

async fn assert_travels_as<C: Command<Reply = ()> + Clone + Debug + PartialEq>(
    command: C,
    body: &str,
) {
    assert_eq!(command.message_body().unwrap(), body);
    let (bus, notes) = (memory().await, Notes::<C>::new());
    let _worker = bus.start(jobs().state(notes.clone()).handle(note::<C>)).await.unwrap();
    bus.send(command.clone()).to("jobs").await.unwrap();
    settle().await;
    assert_eq!(notes.take(), [command]);
}

#[test]
fn the_wire_name_is_the_types_own_unless_it_is_given() {
    assert_eq!((Sweep::NAME, Sweep::KIND), ("Sweep", Kind::Command { to: None }));
    assert_eq!(ChargeCard::NAME, "billing.charge_card");
    assert_eq!(ChargeCard::KIND, Kind::Command { to: Some("billing") });
    assert_eq!((Parcel::NAME, Parcel::KIND), ("parcel.status", Kind::Event));
}

#[tokio::test(start_paused = true)]
async fn every_shape_of_command_travels_as_its_plain_json() {
    assert_travels_as(ChargeCard { order_id: 7 }, r#"{"orderId":7}"#).await;
    assert_travels_as(Sweep, "null").await;
    assert_travels_as(Move(1, -1), "[1,-1]").await;
    assert_travels_as(Door::Open, r#""Open""#).await;
    assert_travels_as(Door::Lock { code: 42 }, r#"{"Lock":{"code":42}}"#).await;
}

#[tokio::test(start_paused = true)]
async fn an_enum_can_be_an_event() {
    let (bus, notes) = (memory().await, Notes::<Parcel>::new());
    let _worker = bus.start(jobs().state(notes.clone()).handle(note::<Parcel>)).await.unwrap();
    let sent = Parcel::Sent { carrier: "pigeon".into() };
    bus.publish(sent.clone()).await.unwrap();
    settle().await;
    assert_eq!(notes.take(), [sent]);
}
