use futures_util::future::BoxFuture;

use super::Sender;
use crate::error::Error;
use crate::gateway::Parcel;
use crate::store::Connection;

/// A send, publish or cancel that is part of a database transaction. Nothing happens until it is
/// awaited, and nothing takes effect unless the transaction commits.
#[must_use = "nothing happens until this is awaited"]
pub struct InTx<'a, Output> {
    pub(crate) sender: &'a Sender,
    pub(crate) connection: &'a mut Connection,
    pub(crate) parcels: Result<Vec<Parcel>, Error>,
    /// Makes the output from the answers to the cancels and guarded entries.
    pub(crate) output: fn(Vec<bool>) -> Output,
}

impl<'a, Output: 'a> IntoFuture for InTx<'a, Output> {
    type Output = Result<Output, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { sender, connection, parcels, output } = self;
        Box::pin(async move { sender.gateway.dispatch_in(connection, parcels?).await.map(output) })
    }
}

brief_debug!(InTx<'a, Output>);
