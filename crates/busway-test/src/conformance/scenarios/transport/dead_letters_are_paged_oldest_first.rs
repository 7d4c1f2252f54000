use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    assert!(queue.dead_letters().await?.is_empty());
    queue.bury((0..7).map(numbered)).await?;

    let mut cursor = queue.cursor().await?;
    let mut seen = Vec::new();
    while seen.len() < 7 {
        let page = cursor.next(3).await?;
        assert!((1..=3).contains(&page.len()), "after {seen:?} came a page of {}", page.len());
        seen.extend(numbers(&page));
    }

    assert_eq!(seen, Vec::from_iter(0..7));
    assert!(cursor.next(3).await?.is_empty());
    Ok(())
}
