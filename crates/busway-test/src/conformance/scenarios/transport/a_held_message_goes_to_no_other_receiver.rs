use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let readers = [queue.open().await?, rig.queue(INBOX).await?.open().await?];
    let seen = Log::new();

    let compete = readers.iter().map(async |reader| -> Result<(), BoxError> {
        loop {
            numbers(&reader.take_up_to(7).await?).into_iter().for_each(|n| seen.push(n));
        }
    });
    let send_and_watch = async {
        queue.send_numbers(0..60).await?;
        seen.exactly(60).await
    };

    tokio::select! {
        failed = try_join_all(compete) => drop(failed?),
        seen = send_and_watch => assert_eq!(sorted(seen?), Vec::from_iter(0..60)),
    }
    Ok(())
}
