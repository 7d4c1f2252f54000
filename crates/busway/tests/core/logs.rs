use std::cell::RefCell;
use std::io::{self, Write};

use busway::prelude::*;
use tracing::Level;

use crate::support::*;

const SECRET: &str = "4111-secret";

thread_local! {
    static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// The subscriber is global, since `tracing` caches across threads whether anyone listens.
struct ThisThreadsLog;

impl Write for ThisThreadsLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize, Command)]
#[message(to = "jobs")]
struct Pay {
    card: String,
    cents: u64,
}

async fn decline(_: Pay, ctx: Context) -> Result<(), &'static str> {
    tracing::info!(?ctx, "paying");
    Err("declined")
}

#[tokio::test(start_paused = true)]
async fn no_body_or_header_value_reaches_the_log_or_debug_output() {
    tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(|| ThisThreadsLog).init();
    let rig = Rig::new();
    let bus = rig.bus().await;
    let endpoint = jobs().retry(Ladder::new([secs(1)])).handle(decline.on_exhausted(decline));
    let worker = bus.start(endpoint).await.unwrap();

    let sending = bus.send(Pay { card: SECRET.into(), cents: 1 }).header("token", SECRET);
    tracing::info!(?sending, ?bus, ?worker);
    sending.await.unwrap();
    let wrong_shape = format!(r#"{{"card":"","cents":"{SECRET}"}}"#);
    rig.send_foreign(&[("type", "Pay")], wrong_shape.clone()).await;
    rig.send_foreign(&[("type", "Other")], wrong_shape).await;
    rig.send_foreign(&[("type", "Pay")], SECRET).await;
    rig.send_foreign(&[], SECRET).await;
    sleep(secs(5)).await;
    let letters = dead_letters(&bus).await;
    assert_eq!(letters.len(), 5);
    tracing::info!(?letters);
    drop(worker);
    bus.start(Endpoint::new("jbos").handle(decline)).await.unwrap().shutdown().await.unwrap();

    let log = String::from_utf8(LOG.take()).unwrap();
    assert_says(&log, &["paying", "declined", "wrong-shape", "unhandled", "malformed"]);
    assert_says(&log, &["a worker was dropped", r#"endpoints=["jobs"]"#]);
    assert_says(&log, &["`jbos` handles `Pay`, which goes to `jobs`"]);
    assert!(!log.contains("secret"), "{log}");
}

#[tokio::test]
async fn a_url_that_cannot_be_read_is_not_quoted() {
    for url in [format!("kafka://shop:{SECRET}@localhost"), format!("{SECRET}@localhost:1")] {
        let connecting = busway::connect(url);
        let text = format!("{connecting:?}") + &connecting.await.unwrap_err().to_string();
        assert!(text.contains("must begin with") && !text.contains(SECRET), "{text}");
    }
}

#[tokio::test]
async fn an_unreadable_url_is_named_with_its_fault() {
    assert_says(
        busway::connect("memory:").store(" \n").await.unwrap_err(),
        &["store's URL is empty"],
    );
    assert_says(busway::connect("'memory:'").await.unwrap_err(), &["broker's URL is in quotation"]);
}
