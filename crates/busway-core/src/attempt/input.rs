use super::Context;
use crate::envelope::header;
use crate::error::BoxError;
use crate::failure::permanent;
use crate::message::{Message, json};

/// A handler's first argument: a message, or a [`Batch`](crate::handler::Batch) of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a message, and a handler takes one first",
    label = "its first argument is not a command or an event",
    note = "add `#[derive(Serialize, Deserialize, Command)]` or `#[derive(Serialize, Deserialize, Event)]` to your type",
    note = "take it by value, before `Context` and `State<T>`"
)]
pub trait Input: Sized + Send + 'static {
    /// The type of the message.
    type Message: Message;
    /// What the handler yields.
    type Output;

    #[doc(hidden)]
    const IS_BATCH: bool = false;

    #[doc(hidden)]
    fn read(ctx: &Context) -> Result<Self, BoxError>;

    #[doc(hidden)]
    fn deliver(output: Self::Output, ctx: &Context) -> Result<(), BoxError>;
}

#[diagnostic::do_not_recommend]
impl<M: Message> Input for M {
    type Message = M;
    type Output = M::Reply;

    fn read(ctx: &Context) -> Result<Self, BoxError> {
        M::from_wire(ctx.site().message_type, &ctx.envelope().body)
    }

    fn deliver(reply: M::Reply, ctx: &Context) -> Result<(), BoxError> {
        if [header::REPLY_TO, header::TRACKED].iter().any(|it| ctx.headers().get(it).is_some()) {
            let unsendable = |problem| permanent(format!("the reply cannot be sent: {problem}"));
            ctx.set_reply(json::encode(&reply).map_err(unsendable)?);
        }
        Ok(())
    }
}
