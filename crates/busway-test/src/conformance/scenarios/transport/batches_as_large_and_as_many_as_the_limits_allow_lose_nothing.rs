use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let limits = queue.transport.capabilities();
    let (batch, sends) = (limits.send_batch as u32, limits.sends_in_flight as u32);

    try_join_all((0..sends).map(|nth| queue.send_numbers(nth * batch..(nth + 1) * batch))).await?;

    let reader = queue.open().await?;
    reader.set_window(limits.fetch_batch * limits.fetches_in_flight);
    let mut seen = Vec::new();
    while seen.len() < (batch * sends) as usize {
        let fetches = (0..limits.fetches_in_flight).map(|_| reader.fetch(limits.fetch_batch));
        let mut taken = try_join_all(fetches).await?.concat();
        if taken.is_empty() {
            taken = reader.take_up_to(limits.fetch_batch).await?;
        }
        reader.end_all(&taken, Outcome::Done).await?;
        seen.extend(numbers(&taken));
    }
    reader.close().await?;

    assert_eq!(sorted(seen), Vec::from_iter(0..batch * sends));
    Ok(queue.expect_empty().await?)
}
