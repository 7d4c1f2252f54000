//! What the command does before it needs a broker.

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::process::{busway, run};

#[tokio::test]
async fn neither_help_nor_a_slip_shows_a_password() {
    let url = "nats://app:hunter2@127.0.0.1";
    let slips =
        ["status a URL", "status --json=URL", "status URL --url memory:", "setup URL", "URL"];
    for arguments in ["--help", "ui --help", "status"].into_iter().chain(slips) {
        let mut command = busway(url, &arguments.replace("URL", url));
        let ran =
            run(command.envs(["BUSWAY_STORE", "BUSWAY_UI_TOKEN"].map(|name| (name, url)))).await;
        let said = ran.out + &ran.err;
        assert!(!said.is_empty() && !said.contains("hunter2"), "{arguments}: {said}");
    }
}

#[tokio::test]
async fn bad_input_is_refused_with_its_fix() {
    for (url, arguments, fix) in [
        ("", "status", "--url or BUSWAY_URL"),
        ("memory:", "send billing t --after 15", "such as 15m"),
        ("memory:", "send billing {\"order\":7}", "type comes before it"),
        ("memory:", "dead purge billing --yes --error=", "it is empty"),
        ("", "adopt", "--store or BUSWAY_STORE"),
        ("memory:", "adopt memory:old", "--into memory:PROGRAM"),
        ("memory:", "setup Billing", "lower-case"),
        ("memory:", "ui --bind 0.0.0.0:0", "BUSWAY_UI_TOKEN"),
        ("memory:", "ui --bind 127.0.0.1:0 --token short", "at least 16"),
    ] {
        run(&mut busway(url, arguments)).await.fails(2, fix);
    }
}

#[tokio::test]
async fn completions_need_no_broker_and_a_closed_pipe_ends_quietly() {
    assert!(run(&mut busway("", "completions bash")).await.succeeds().out.contains("--older-than"));
    let (_, unread) = std::io::pipe().unwrap();
    assert_eq!(run(busway("", "completions zsh").stdout(unread)).await.succeeds().err, "");
}

#[tokio::test]
async fn ui_says_where_it_serves_the_page() {
    let mut ui = busway("memory:", "ui --bind 127.0.0.1:0").spawn().unwrap();
    let said =
        BufReader::new(ui.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let page = ureq::get(said.rsplit(' ').next().unwrap()).call().unwrap();
    assert!(page.into_body().read_to_string().unwrap().contains("<title>Busway"));
}
