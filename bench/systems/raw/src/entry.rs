//! An entry in the broker: one message or, when packed, a JSON array of them.

use std::sync::LazyLock;

use harness::{Payload, Result, job, payload};

static PACKED: LazyLock<bool> = LazyLock::new(|| job().variant == "packed");

pub fn capacity() -> usize {
    if *PACKED { 32 } else { 1 }
}

pub fn encode(mut ids: impl Iterator<Item = u64>) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let first = payload(ids.next()?);
        let json = if *PACKED {
            let rest = ids.by_ref().take(capacity() - 1).map(payload);
            serde_json::to_string(&std::iter::once(first).chain(rest).collect::<Vec<_>>())
        } else {
            serde_json::to_string(&first)
        };
        Some(json.expect("a payload is plain data"))
    })
}

pub async fn handle(entry: &[u8]) -> Result<()> {
    if *PACKED {
        for message in serde_json::from_slice::<Vec<Payload>>(entry)? {
            harness::handle(message.id).await;
        }
    } else {
        harness::handle(serde_json::from_slice::<Payload>(entry)?.id).await;
    }
    Ok(())
}
