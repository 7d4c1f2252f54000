use std::time::Duration;

use busway::prelude::*;

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(reply = String)]
struct Repeat(char, usize);

async fn repeat(Repeat(letter, times): Repeat) -> Result<String, BoxError> {
    Ok(letter.to_string().repeat(times))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_reply_may_be_large_and_one_that_nobody_takes_is_swept() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    let _worker = bus.start(Endpoint::new("jobs").handle(repeat)).await.unwrap();
    database
        .run("INSERT INTO busway.replies VALUES (gen_random_uuid(), now() - interval '1 min', '{}', '')")
        .await;

    assert_eq!(bus.request(Repeat('x', 8_000_000)).await.unwrap().len(), 8_000_000);

    in_time(async {
        while database.ask("SELECT count(*) FROM busway.replies").await != "0" {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await;
}
