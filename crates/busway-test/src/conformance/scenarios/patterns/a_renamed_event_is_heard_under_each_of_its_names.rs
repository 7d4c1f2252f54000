use crate::conformance::prelude::*;

#[derive(Serialize, Deserialize, Event)]
#[message(name = "conformance.bulletin", alias = "conformance.notice", upcast = News)]
struct Bulletin(String);

impl From<News> for Bulletin {
    fn from(News(number): News) -> Self {
        Self(format!("number {number}"))
    }
}

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, heard) = (rig.bus().await?, Log::<String>::new());
    let hear = async |Bulletin(text): Bulletin, State(heard): State<Log<String>>| heard.push(text);
    let worker = bus.start(inbox().state(heard.clone()).handle(hear)).await?;

    bus.publish(News(1)).await?;
    bus.admin().publish_json("conformance.notice", [r#""alias""#.into()]).await?;
    bus.publish(Bulletin("own".into())).await?;

    assert_eq!(sorted(heard.exactly(3).await?), ["alias", "number 1", "own"]);
    Ok(rig.finish(worker, 0).await?)
}
