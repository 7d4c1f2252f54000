use busway::{Command, Endpoint, Event};
use serde_json::{Value, json};

use crate::{breaks, contract, with_schema};

with_schema! {
    #[derive(Command)]
    #[message(name = "billing/charge:v1")]
    struct OldCharge { cents: u32 }

    /// Takes money from a card.
    #[derive(Command)]
    #[message(name = "billing.charge-card", alias = "Charge", upcast = OldCharge, reply = (Receipt, bool))]
    struct Charge { cents: u64, note: Option<String>, parts: Vec<Charge> }

    struct Receipt { number: u64 }

    #[derive(Event)]
    #[message(name = "bezahlt.größe")]
    enum Charged { Fully, Partly { cents: u64 } }

    #[derive(Command)]
    #[message(to = "mail")]
    struct SendReceipt(Receipt);

    #[derive(Command)]
    struct Audit;
}

impl From<OldCharge> for Charge {
    fn from(old: OldCharge) -> Self {
        Self { cents: old.cents.into(), note: None, parts: Vec::new() }
    }
}

fn document() -> Value {
    let billing = Endpoint::new("billing")
        .handle(async |_: Charge| Ok::<_, String>((Receipt { number: 1 }, true)))
        .handle(async |_: Charged| {});
    let taken = contract().endpoint(&billing).message::<Charge>().message::<OldCharge>();
    taken.sends::<Charged>().sends::<SendReceipt>().sends::<Audit>().export().unwrap()
}

fn follow<'a>(root: &'a Value, value: &'a Value) -> &'a Value {
    match value["$ref"].as_str() {
        Some(pointer) => follow(root, root.pointer(&pointer[1..]).expect(pointer)),
        None => value,
    }
}

#[test]
fn an_operation_has_its_endpoint_its_former_names_and_its_reply() {
    let root = &document();
    let operation = &root["operations"]["receive.billing.billing.charge-card"];
    assert_eq!(operation["action"], "receive");
    assert_eq!(follow(root, &operation["channel"])["address"], "billing");

    let messages = operation["messages"].as_array().unwrap().iter().map(|m| follow(root, m));
    let described: Vec<_> = messages
        .map(|m| {
            json!([m["name"], m["x-busway-alias-of"], follow(root, &m["payload"])["required"]])
        })
        .collect();
    assert_eq!(
        described,
        [
            json!(["billing.charge-card", null, ["cents", "parts"]]),
            json!(["Charge", "billing.charge-card", ["cents", "parts"]]),
            json!(["billing/charge:v1", null, ["cents"]]),
        ]
    );
    let reply = follow(root, &operation["reply"]["messages"][0]);
    assert_eq!(follow(root, &reply["payload"]["items"][0])["required"], json!(["number"]));
}

#[test]
fn what_is_sent_goes_to_its_endpoint_or_under_its_name() {
    let root = &document();
    let sends = root["operations"].as_object().unwrap().values().filter(|o| o["action"] == "send");
    let addresses: Value = sends.map(|o| follow(root, &o["channel"])["address"].clone()).collect();
    assert_eq!(addresses, json!([null, "mail", "bezahlt.größe"]));
}

#[test]
fn every_reference_leads_somewhere_and_every_key_is_allowed() {
    fn walk(root: &Value, value: &Value) {
        follow(root, value);
        value.as_object().into_iter().flatten().for_each(|(_, inner)| walk(root, inner));
        value.as_array().into_iter().flatten().for_each(|inner| walk(root, inner));
    }
    let root = &document();
    println!("{root:#}");
    walk(root, root);
    for key in root["components"]["messages"].as_object().unwrap().keys() {
        assert!(key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)), "{key}");
    }
    assert_eq!(breaks(root, &document()), [""; 0]);
}
