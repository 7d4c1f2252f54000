use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    let mut sent = with_headers(numbered(0), &[("größe", "'日本語' \"\\\n"), ("empty", "")]);
    sent.body = r#"{ "z":1.0e0,"a":"\u0000" }"#.into();

    for key in [None, Some(format!("{:ü<120}", "'; {a}:*"))] {
        list.change(TimedChange::Add(TimedEntry::new(key, Due::Now, sent.clone()))).await?;
    }

    for delivery in rig.list().await?.open().await?.take(2).await? {
        assert_same(&delivery.envelope, &sent);
    }
    Ok(())
}
