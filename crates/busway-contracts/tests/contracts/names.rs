use busway::{Command, Endpoint, Event, Message};
use schemars::JsonSchema;
use serde_json::Value;

use crate::{breaks, contract, with_schema};

with_schema! {
    #[derive(Command)]
    #[message(name = "charge")]
    struct Charge { cents: u64 }

    #[derive(Command)]
    #[message(name = "charge")]
    struct ChargeInEuros { euros: u64 }

    #[derive(Command)]
    #[message(name = "billing.charge", alias = "charge")]
    struct Aliased { cents: u64 }

    #[derive(Command)]
    #[message(name = "billing.charge", alias = "charge")]
    struct AliasedWithMore { cents: u64, currency: String }

    #[derive(Command)]
    #[message(name = "charge.v2", upcast = Charge)]
    struct Upcast { amount: String }

    #[derive(Command)]
    #[message(name = "charge.v2")]
    struct NotUpcast { amount: String }

    #[derive(Event)]
    #[message(name = "charge")]
    struct AsEvent { cents: u64 }

    #[derive(Command)]
    #[message(name = "quote", reply = i64)]
    struct Quote;

    #[derive(Command)]
    #[message(name = "quote.v2", alias = "quote", reply = i32)]
    struct SmallQuote;
}

impl From<Charge> for Upcast {
    fn from(old: Charge) -> Self {
        Self { amount: old.cents.to_string() }
    }
}

fn taking<M: Message<Reply: JsonSchema + Default> + JsonSchema>(endpoint: &str) -> crate::Contract {
    let endpoint =
        Endpoint::new(endpoint).handle(async |_: M| Ok::<_, String>(M::Reply::default()));
    contract().endpoint(&endpoint).message::<M>()
}

fn from_charge_to(new: crate::Contract) -> Vec<String> {
    let old: Value = taking::<Charge>("billing").export().unwrap();
    breaks(&old, &new.export().unwrap())
}

#[test]
fn a_message_keeps_its_name_as_an_alias_or_by_an_upcast() {
    assert_eq!(from_charge_to(taking::<Aliased>("billing")), [""; 0]);
    assert_eq!(from_charge_to(taking::<Upcast>("billing").message::<Charge>()), [""; 0]);
    assert_eq!(
        from_charge_to(taking::<NotUpcast>("billing")),
        ["`charge`: it is gone: keep its name as an `alias`, or `upcast` from its type \
          (breaks queued messages)"]
    );
}

#[test]
fn an_alias_must_read_the_old_body() {
    assert_eq!(
        from_charge_to(taking::<AliasedWithMore>("billing")),
        ["`charge`, field `currency`: it is new and required: give it `#[serde(default)]` \
          (breaks queued messages)"]
    );
}

#[test]
fn an_endpoint_must_go_on_taking_what_its_queue_may_hold() {
    let expected = ["`charge`: the endpoint `billing` no longer takes it (breaks queued messages)"];
    assert_eq!(from_charge_to(taking::<Charge>("payments")), expected);
    assert_eq!(from_charge_to(taking::<NotUpcast>("billing").message::<Charge>()), expected);
}

#[test]
fn a_command_cannot_become_an_event() {
    assert_eq!(
        from_charge_to(taking::<AsEvent>("billing")),
        ["`charge`: it changed from command to event (breaks queued messages)"]
    );
}

#[test]
fn a_reply_is_compared_also_under_a_former_name() {
    let [large, small] = [taking::<Quote>("prices"), taking::<SmallQuote>("prices")];
    assert_eq!(
        breaks(&large.export().unwrap(), &small.export().unwrap()),
        ["the reply to `quote`: its range narrowed from int64 to int32 \
          (breaks callers of old workers)"]
    );
}

#[test]
fn an_export_lists_the_types_that_it_lacks_or_has_twice() {
    let billing = Endpoint::new("billing").handle(async |_: Aliased| {});
    let error = contract().endpoint(&billing).message::<Upcast>().export().unwrap_err().to_string();
    assert!(error.contains("`billing` handles `billing.charge`: add its type"), "{error}");
    assert!(error.contains("`charge.v2` is upcast from `charge`: add that type"), "{error}");

    for twice in [contract().message::<ChargeInEuros>(), contract().message::<Aliased>()] {
        let error = twice.message::<Charge>().export().unwrap_err().to_string();
        assert!(error.contains("share the wire name `charge`"), "{error}");
    }
}
