#![allow(unreachable_pub, reason = "this is a library in the reader's project")]

// ANCHOR: events
pub mod mail;
pub mod orders;
// ANCHOR_END: events

// ANCHOR: retries
pub mod billing;
pub mod provider;
// ANCHOR_END: retries

// ANCHOR: reminder
pub mod baskets;
// ANCHOR_END: reminder

// ANCHOR: transaction
pub mod ledger;
// ANCHOR_END: transaction

// ANCHOR: saga
pub mod fulfilment;
pub mod warehouse;

pub fn endpoints() -> Vec<busway::Endpoint> {
    vec![
        orders::endpoint(),
        mail::endpoint(),
        billing::endpoint(provider::Provider::default()),
        baskets::endpoint(),
        ledger::endpoint(),
        fulfilment::endpoint(),
        warehouse::endpoint(),
    ]
}
// ANCHOR_END: saga
