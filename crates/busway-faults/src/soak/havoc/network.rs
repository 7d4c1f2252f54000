use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use tokio::time::sleep;

use super::{Havoc, Line};

/// Milliseconds between the network's faults.
const RESPITE: Range<u64> = 1_000..4_000;

impl Havoc {
    pub(super) async fn harm_network(&self, mut rng: Rng) -> Result<()> {
        let proxies: Vec<_> = self.lines.iter().flat_map(Line::proxies).collect();
        while !proxies.is_empty() && self.respite(&mut rng, RESPITE).await {
            let proxy = proxies[rng.usize(..proxies.len())];
            let length = Duration::from_millis(rng.u64(100..3_000));
            match rng.u8(..5) {
                0..2 => {
                    self.count("connections cut");
                    proxy.cut();
                }
                2..4 => {
                    self.count("connections stalled");
                    proxy.stall_all();
                    sleep(length).await;
                    if rng.bool() {
                        proxy.cut();
                    }
                }
                _ => {
                    self.count("connections delayed");
                    proxy.delay(Duration::from_millis(rng.u64(5..50)));
                    sleep(length).await;
                }
            }
            proxy.mend();
        }
        Ok(())
    }
}
