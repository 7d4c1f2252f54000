use super::prelude::*;

/// Holds handlers up until a scenario lets them go on.
#[derive(Clone, Debug)]
pub(crate) struct Gate {
    pub(crate) arrivals: Log<()>,
    openings: Log<()>,
}

impl Gate {
    pub(crate) fn new() -> Self {
        Self { arrivals: Log::new(), openings: Log::new() }
    }

    pub(crate) async fn pass(&self) -> Result<(), BoxError> {
        self.arrivals.push(());
        self.openings.at_least(1).await.map(drop)
    }

    pub(crate) fn open(&self) {
        self.openings.push(());
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.openings.all().is_empty()
    }
}
