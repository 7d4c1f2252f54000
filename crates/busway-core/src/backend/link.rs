use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::BrokerError;

/// A shared connection that is opened when first needed, and replaced after a call on it failed
/// or was cancelled.
///
/// ```
/// # use busway_core::transport::{BrokerError, Link};
/// # struct Connection;
/// # impl Connection {
/// #     async fn open() -> Result<Self, BrokerError> { Ok(Self) }
/// #     async fn ping(&self) -> Result<(), BrokerError> { Ok(()) }
/// # }
/// async fn ping(link: &Link<Connection>) -> Result<(), BrokerError> {
///     let connection = link.lend(Connection::open).await?;
///     connection.ping().await?;
///     connection.keep();
///     Ok(())
/// }
/// ```
pub struct Link<C> {
    current: Mutex<Option<Arc<C>>>,
    connecting: tokio::sync::Mutex<()>,
}

impl<C> Link<C> {
    /// Lends the connection, after opening one with `connect` if there is none.
    pub async fn lend<F>(&self, connect: impl FnOnce() -> F) -> Result<Lent<'_, C>, BrokerError>
    where
        F: Future<Output = Result<C, BrokerError>>,
    {
        let connection = match self.current() {
            Some(connection) => connection,
            None => {
                let _one_at_a_time = self.connecting.lock().await;
                match self.current() {
                    Some(connection) => connection,
                    None => {
                        // Boxed, because a handshake is a large future that few calls need.
                        let connection = Arc::new(Box::pin(connect()).await?);
                        Arc::clone(self.current.lock().insert(connection))
                    }
                }
            }
        };
        Ok(Lent { link: self, connection, sound: false })
    }

    /// The open connection, if there is one.
    pub fn current(&self) -> Option<Arc<C>> {
        self.current.lock().clone()
    }

    /// Forgets the connection if `is_broken` says so.
    pub fn discard_if(&self, is_broken: impl FnOnce(&C) -> bool) {
        let _dropped_outside_the_lock = self.current.lock().take_if(|current| is_broken(current));
    }
}

impl<C> Default for Link<C> {
    fn default() -> Self {
        Self { current: Mutex::new(None), connecting: tokio::sync::Mutex::new(()) }
    }
}

brief_debug!(Link<C>, |it| open = it.current.lock().is_some());

/// A [`Link`]'s connection. Dropping this without [`keep`](Self::keep) discards the connection.
pub struct Lent<'a, C> {
    link: &'a Link<C>,
    connection: Arc<C>,
    sound: bool,
}

impl<C> Lent<'_, C> {
    /// Leaves the connection for the next call, because it has just answered.
    pub fn keep(mut self) {
        self.sound = true;
    }
}

impl<C> Deref for Lent<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.connection
    }
}

impl<C> Drop for Lent<'_, C> {
    fn drop(&mut self) {
        if !self.sound {
            self.link.discard_if(|current| std::ptr::eq(current, &*self.connection));
        }
    }
}

brief_debug!(Lent<'a, C>);
