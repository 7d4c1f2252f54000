use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let longest = "n".repeat(31);
    let (long_a, long_b) = (format!("{longest}a"), format!("{longest}b"));
    let names = ["a", "a-dead", "a_dead", "a_dlq", "select", &long_a, &long_b, "busway", "events"];

    let mut queues = Vec::new();
    for (name, number) in names.into_iter().zip(0..) {
        let queue = rig.queue(name).await?;
        queue.bury([numbered(100 + number)]).await?;
        queue.send(Due::Now, numbered(number)).await?;
        queues.push((queue, number));
    }

    for (queue, number) in queues {
        assert_eq!(numbers(&queue.drain().await?), [number], "in {}", queue.name);
        assert_eq!(numbers(&queue.dead_letters().await?), [100 + number], "in {}", queue.name);
    }
    Ok(())
}
