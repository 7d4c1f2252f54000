//! Types that have one wire name. Each pair has a name of its own, which no other test uses.

use busway::prelude::*;

use crate::support::*;

macro_rules! messages {
    ($module:ident, $to:literal) => {
        mod $module {
            use busway::prelude::*;

            #[derive(Serialize, Deserialize, Event)]
            pub(super) struct Deleted;

            #[derive(Serialize, Deserialize, Command)]
            #[message(to = $to)]
            pub(super) struct Create;

            #[derive(Serialize, Deserialize, Command)]
            pub(super) struct Erase;

            #[derive(Serialize, Deserialize, Event)]
            #[message(name = "App\\Message\\Agreed")]
            pub(super) struct Agreed;
        }
    };
}

messages!(users, "users");
messages!(orders, "orders");

#[tokio::test(start_paused = true)]
async fn events_that_share_a_name_by_accident_are_refused_by_a_sender_and_by_a_worker() {
    let bus = memory().await;
    let both = ["users::Deleted", "orders::Deleted", "#[message(name = "];
    assert_says(bus.publish(orders::Deleted).await.unwrap_err(), &both);
    let problems = start_problems(&bus, jobs().handle(ignore::<users::Deleted>)).await;
    assert_says(problems.concat(), &both);
}

#[tokio::test(start_paused = true)]
async fn commands_that_share_a_name_each_reach_their_own_endpoint() {
    let (bus, seen) = (memory().await, Notes::<&str>::new());
    let users = Endpoint::new("users")
        .handle(async |_: users::Create, seen: State<Notes<&str>>| seen.push("create a user"))
        .handle(async |_: users::Erase, seen: State<Notes<&str>>| seen.push("erase a user"));
    let orders = Endpoint::new("orders")
        .handle(ignore::<orders::Create>)
        .handle(async |_: orders::Erase, seen: State<Notes<&str>>| seen.push("erase an order"));
    let _worker = bus.start([users, orders].map(|it| it.state(seen.clone()))).await.unwrap();

    bus.send(orders::Erase).await.unwrap();
    bus.send(orders::Create).await.unwrap();
    settle().await;
    bus.send(users::Create).await.unwrap();
    settle().await;
    assert_eq!(seen.take(), ["erase an order", "create a user"]);
}

#[tokio::test(start_paused = true)]
async fn a_command_is_refused_where_its_namesake_is_handled() {
    let bus = memory().await;
    let _worker = bus.start(Endpoint::new("users").handle(ignore::<users::Erase>)).await.unwrap();
    assert_says(bus.send(orders::Erase).await.unwrap_err(), &["users::Erase", "orders::Erase"]);

    let both = ["users::Create", "orders::Create"];
    assert_says(bus.send(orders::Create).to("users").await.unwrap_err(), &both);
    let misplaced = Endpoint::new("orders").handle(ignore::<users::Create>);
    assert_says(start_problems(&bus, misplaced).await.concat(), &both);
}

#[tokio::test(start_paused = true)]
async fn types_that_both_set_one_name_stand_for_each_other() {
    let (bus, notes) = (memory().await, Notes::<users::Agreed>::new());
    let endpoints = [
        jobs().state(notes.clone()).handle(note::<users::Agreed>),
        Endpoint::new("orders").handle(ignore::<orders::Agreed>),
    ];
    let _worker = bus.start(endpoints).await.unwrap();
    bus.publish(orders::Agreed).await.unwrap();
    settle().await;
    assert_eq!(notes.take().len(), 1);
}
