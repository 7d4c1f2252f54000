use crate::conformance::prelude::*;

#[derive(Serialize, Deserialize, Command)]
#[message(name = "conformance.note", to = "inbox")]
struct Note(String);

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, heard) = (rig.bus().await?, Log::<String>::new());
    let listen = async |note: Note, ctx: Context, State(heard): State<Log<String>>| {
        let headers = ctx.headers();
        let in_a_header = headers.get("note").or(headers.get(header::PARTITION_KEY));
        heard.push(in_a_header.map_or(note.0, str::to_owned));
    };
    let worker = bus.start(inbox().state(heard.clone()).handle(listen)).await?;
    let blank = || Note(String::new());

    let results = [
        bus.send(Note("a\0b".into())).await,
        bus.send(blank()).header("note", "a\0b").await,
        bus.send(blank()).partition_key("a\0b").await,
    ];
    bus.send(Note(r"a\u0000b".into())).await?;

    let refusals = Vec::from_iter(results.into_iter().filter_map(Result::err));
    for refusal in &refusals {
        assert!(refusal.to_string().contains("NUL"), "the cause is not in: {refusal}");
    }
    let mut expected = vec!["a\0b"; 3 - refusals.len()];
    expected.push(r"a\u0000b");
    assert_eq!(sorted(heard.exactly(expected.len()).await?), expected);
    Ok(rig.finish(worker, 0).await?)
}
