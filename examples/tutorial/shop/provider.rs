use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

/// A stand-in for a payment provider, which takes money once for each key.
#[derive(Clone, Default)]
pub struct Provider {
    pub charges: Arc<Mutex<HashMap<String, i64>>>,
}

pub enum Fault {
    Declined,
    NoAnswer,
}

impl Provider {
    /// Declines over 50,000 cents. For 1,313 it takes the money, and loses its first answer.
    pub async fn charge(&self, key: String, cents: i64) -> Result<(), Fault> {
        if cents > 50_000 {
            return Err(Fault::Declined);
        }
        let is_new = self.charges.lock().await.insert(key, cents).is_none();
        if is_new && cents == 1313 { Err(Fault::NoAnswer) } else { Ok(()) }
    }
}
