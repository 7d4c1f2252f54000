use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
#[message(queue = "billing")]
struct UnknownSetting;

#[derive(Serialize, Deserialize, Command)]
#[message(name = "a", name = "b")]
struct NamedTwice;

#[derive(Serialize, Deserialize, Command)]
#[message(name = "charge card")]
struct BadWireName;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "Billing")]
struct BadEndpoint;

#[derive(Serialize, Deserialize, Command)]
#[message(to = billing)]
struct Unquoted;

#[derive(Serialize, Deserialize, Event)]
#[message(to = "billing")]
struct AddressedEvent;

#[derive(Serialize, Deserialize, Command)]
#[message(reply = "u64")]
struct QuotedType;

fn main() {}
