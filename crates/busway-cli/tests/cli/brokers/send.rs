use std::collections::BTreeSet;
use std::time::Duration;

use busway::transport::ReceiverOptions;
use serde_json::Value;

use super::sandbox::Sandbox;
use crate::support::eventually;
use crate::support::gate::Gate;
use crate::support::process::{busway, finish};

/// The `n` of each message that waits for `billing`.
async fn queued(sandbox: &Sandbox) -> Vec<u64> {
    let broker = busway::open_transport(sandbox.url.as_str()).await.unwrap();
    let ready = broker.depth("billing").await.unwrap().ready as usize;
    let receiver =
        broker.receiver("billing", ReceiverOptions::new(Duration::from_secs(60))).await.unwrap();
    receiver.set_window(ready);
    let mut numbers = Vec::new();
    let has_all = async || {
        for delivery in receiver.fetch(512).await.unwrap() {
            let body: Value = serde_json::from_slice(&delivery.envelope.body).unwrap();
            numbers.push(body["n"].as_u64().unwrap());
        }
        numbers.len() >= ready
    };
    eventually("the queue is read", has_all).await;
    numbers
}

pub(super) async fn a_file_is_checked_whole_before_it_is_sent(sandbox: &Sandbox) {
    sandbox.run("setup billing").await.succeeds();
    let send = async |text| {
        finish(sandbox.command("send billing t --partition-key k -f -").spawn().unwrap(), text)
            .await
    };
    let refused = send("{\"n\":1}\n\n{\"n\":\n{\"n\":2}\nn\n").await.fails(2, "2 bad lines");
    assert!(
        refused.err.contains("\nline 3: ") && refused.err.contains("\nline 5: "),
        "{refused:?}"
    );

    let sent = send("\u{feff}{\"n\":3}\r\n\r\n{\"n\":4}").await.succeeds();
    assert_eq!(sent.out, "Sent 2 commands to billing.\n");
    sandbox.run("send billing t {\"n\":5}").await.succeeds();
    assert_eq!(queued(sandbox).await, [3, 4, 5]);
}

pub(super) async fn a_broken_send_accounts_for_every_line(sandbox: &Sandbox) {
    sandbox.run("setup billing").await.succeeds();
    let line = |n| format!("{{\"n\":{n},\"padding\":\"{:1000}\"}}\n", "");
    let file: String = (1..=5000).map(line).collect();
    // The command confirms 2,048 lines before it sends more, so this cuts its second batch.
    let gate = Gate::new(&sandbox.url, 3_600_000).await;
    let send = busway(gate.url.as_str(), "send billing t --file - --json").spawn().unwrap();
    let (ran, ()) = tokio::join!(finish(send, &file), async {
        gate.shut().await;
        gate.cut();
    });

    let receipt = &ran.fails(5, "Lines not sent: 4097-5000").rows()[0];
    let lines = |field: &str| {
        let runs: Vec<(u64, u64)> = serde_json::from_value(receipt[field].clone()).unwrap();
        BTreeSet::from_iter(runs.into_iter().flat_map(|(first, last)| first..=last))
    };
    let (unconfirmed, unsent) = (lines("unconfirmed_lines"), lines("unsent_lines"));
    let confirmed = &(&BTreeSet::from_iter(1..=5000) - &unconfirmed) - &unsent;
    assert_eq!(receipt["sent"], confirmed.len());
    assert_eq!(&BTreeSet::from_iter(queued(sandbox).await) - &unconfirmed, confirmed);
}
