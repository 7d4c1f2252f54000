use std::fs::File;
use std::io::Write;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::sandbox::Sandbox;
use crate::support::gate::Gate;
use crate::support::process::{Ran, busway, finish, run};
use crate::support::shop::{self, HOSTILE, counts};

pub(super) async fn dead_letters_are_listed_shown_replayed_and_purged(sandbox: &Sandbox) {
    let bus = sandbox.bus().await;
    shop::fail(&bus, [HOSTILE, "Timed out", "timed out again", "declined", "declined"]).await;
    for (filter, matches) in [
        ("--reason Expired", 0),
        ("--error TIMED", 2),
        ("-n 3", 3),
        ("--newer-than 1h", 5),
        ("--older-than 1h", 0),
    ] {
        assert_eq!(sandbox.json(&format!("dead list billing {filter}")).await.len(), matches);
    }
    sandbox.run("dead replay billing --type Charge").await.fails(3, "mean `billing.charge`?");
    sandbox.run("dead replay billing 404").await.fails(3, "no dead letter with id 404");
    sandbox.run("dead show billing 404").await.fails(3, "no dead letter with id 404");

    let hostile = &sandbox.json("dead list billing --error img").await[0];
    assert_eq!(hostile["error"], HOSTILE);
    let show = format!("dead show billing {}", hostile["id"].as_str().unwrap());
    let same_reason = format!("dead list billing --reason {}", hostile["reason"].as_str().unwrap());
    assert_eq!(sandbox.json(&same_reason).await.len(), 5);
    for look in [&show, "dead list billing", "dead list billing --json"] {
        let shown = sandbox.run(look).await.succeeds().out;
        let is_unsafe = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        assert!(shown.contains(r"\u001b[2J") && !shown.contains(is_unsafe), "{shown:?}");
    }
    let (_, unread) = std::io::pipe().unwrap();
    assert_eq!(run(sandbox.command("dead list billing").stdout(unread)).await.succeeds().err, "");

    assert_eq!(sandbox.json("dead replay billing --error timed").await[0]["replayed"], 2);
    sandbox.run("dead purge billing").await.fails(2, "add --yes");
    assert_eq!(purge_on_a_terminal(sandbox, "\n").await.code, Some(1));
    assert_eq!(counts(&bus).await, (2, 3));
    assert_eq!(purge_on_a_terminal(sandbox, "y\n").await.out, "Purged 2 dead letters.\n");
    assert_eq!(sandbox.json("dead purge billing --yes").await[0]["purged"], 1);
    assert_eq!(counts(&bus).await, (2, 0));
}

async fn purge_on_a_terminal(sandbox: &Sandbox, answer: &str) -> Ran {
    let terminal = rustix_openpty::openpty(None, None).unwrap();
    let mut keyboard = File::from(terminal.controller);
    keyboard.write_all(answer.as_bytes()).unwrap();
    let mut purge = sandbox.command("dead purge billing --error declined");
    run(purge.stdin(terminal.user.try_clone().unwrap()).stderr(terminal.user)).await
}

pub(super) async fn an_interrupted_replay_loses_and_repeats_nothing(sandbox: &Sandbox) {
    let bus = sandbox.bus().await;
    shop::fail(&bus, 0..2500).await;
    let gate = Gate::new(&sandbox.url, 200_000).await;
    let mut replay = busway(gate.url.as_str(), "dead replay billing --json").spawn().unwrap();
    gate.shut().await;

    let interrupt = format!("kill -INT {}", replay.id().unwrap());
    Command::new("sh").args(["-c", &interrupt]).status().await.unwrap();
    let mut notes = BufReader::new(replay.stderr.take().unwrap()).lines();
    while !notes.next_line().await.unwrap().unwrap().contains("Stopping") {}
    gate.open();

    let replayed = finish(replay, "").await.fails(130, "").rows()[0]["replayed"].as_u64().unwrap();
    assert!((1..2500).contains(&replayed), "{replayed}");
    assert_eq!(counts(&bus).await, (replayed, 2500 - replayed));
    sandbox.run("dead replay billing").await.succeeds();
    assert_eq!(counts(&bus).await, (2500, 0));
}
