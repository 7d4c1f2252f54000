use serde_json::json;

use crate::support::process::{busway, run};

#[tokio::test]
async fn a_check_names_each_break_and_needs_no_broker() {
    let folder = tempfile::tempdir().unwrap();
    let document = |required: &[&str]| {
        let payload = json!({ "type": "object", "required": required });
        let message = json!({ "name": "Charge", "x-busway-kind": "command", "payload": payload });
        json!({ "asyncapi": "3.0.0", "components": { "messages": { "Charge": message } } })
            .to_string()
    };
    let (old, new) = (document(&[]), document(&["cents"]));
    for (name, text) in [("old", &*old), ("new", &new), ("other", "{}"), ("yaml", "a: 1")] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let check = async |files| {
        run(busway("", &format!("contracts check {files}")).current_dir(&folder)).await
    };

    assert_eq!(check("old old").await.succeeds().out, "");
    let broken = check("old new").await.fails(6, "found 1 breaking change");
    assert!(broken.out.starts_with("`Charge`, field `cents`: it is new and required"));
    let row = &check("old new --json").await.fails(6, "").rows()[0];
    assert_eq!([&row["field"], &row["harm"]], ["cents", "queued-messages"]);

    check("old absent").await.fails(2, "cannot read absent");
    check("old yaml").await.fails(2, "yaml is not JSON");
    check("other new").await.fails(2, "the old document lacks AsyncAPI 3 messages");
}
