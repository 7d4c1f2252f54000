//! pgmq refuses `--` in a name, so its queue has `-~` there. No endpoint's name holds a `~`.

pub(crate) fn queue_of(endpoint: &str) -> String {
    endpoint.replace("--", "-~")
}

pub(crate) fn endpoint_of(queue: &str) -> String {
    queue.replace('~', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_run_of_dashes_has_a_queue_that_pgmq_takes() {
        for endpoint in ["a", "a-b", "a--b", "a---b", "a----", "a--b--c"] {
            let queue = queue_of(endpoint);
            assert!(!queue.contains("--"), "{queue}");
            assert_eq!(endpoint_of(&queue), endpoint);
        }
    }
}
