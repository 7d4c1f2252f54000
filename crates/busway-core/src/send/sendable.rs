use super::{Commands, Draft, Events, One, Sending};
use crate::error::Error;
use crate::message::{AsCommand, AsEvent};

/// What `send_all` and `publish_all` take for each message: the message, or a send of it that has
/// options of its own and has not been awaited.
///
/// ```
/// # use busway::prelude::*;
/// # #[derive(Serialize, Deserialize, Command)]
/// # struct Ship { order: u64 }
/// # async fn ship(bus: Bus) -> Result<(), BoxError> {
/// let each = (1..=100).map(|order| bus.send(Ship { order }).idempotency_key(order));
/// bus.send_all(each).to("warehouse").await?;
/// # Ok(())
/// # }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent or published in this way",
    note = "`send_all` takes commands and `publish_all` takes events, by value",
    note = "add `#[derive(Serialize, Deserialize, Command)]` or `#[derive(Serialize, Deserialize, Event)]` to your type"
)]
pub trait Sendable<Kind> {
    #[doc(hidden)]
    fn into_one(self) -> Result<One, Error>;
}

#[diagnostic::do_not_recommend]
impl<C: AsCommand> Sendable<Commands> for C {
    fn into_one(self) -> Result<One, Error> {
        Draft::new(self.as_command()).map(One)
    }
}

#[diagnostic::do_not_recommend]
impl<E: AsEvent> Sendable<Events> for E {
    fn into_one(self) -> Result<One, Error> {
        Draft::new(self.as_event()).map(One)
    }
}

#[diagnostic::do_not_recommend]
impl<Kind> Sendable<Kind> for Sending<'_, Kind, One> {
    fn into_one(self) -> Result<One, Error> {
        let One(mut draft) = self.drafts?;
        draft.options = Some(Box::new(self.options));
        Ok(One(draft))
    }
}
