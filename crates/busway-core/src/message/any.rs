use std::any::Any;
use std::fmt;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::de::value::{self, MapDeserializer};
use serde::ser::{Error as _, Serialize, Serializer};

use super::{Command, Event, Kind, Message, json};
use crate::envelope::{Headers, Priority, header};

/// A message whose type is known only at run time.
pub trait AnyMessage: Any + Send + Sync {
    /// The wire name.
    fn message_name(&self) -> &'static str;

    /// Whether it is a command or an event.
    fn message_kind(&self) -> Kind;

    /// The body, or why it cannot be sent.
    fn message_body(&self) -> Result<Bytes, String>;

    /// The headers that its type gives it, if any: its partition key and its priority.
    fn message_headers(&self) -> Option<Box<Headers>>;
}

impl<M: Message> AnyMessage for M {
    fn message_name(&self) -> &'static str {
        M::NAME
    }

    fn message_kind(&self) -> Kind {
        M::KIND
    }

    fn message_body(&self) -> Result<Bytes, String> {
        json::encode(self)
    }

    fn message_headers(&self) -> Option<Box<Headers>> {
        let key = self.partition_key();
        let key = key.as_deref().map(|key| (header::PARTITION_KEY, key));
        let priority = Some(M::PRIORITY).filter(|it| *it != Priority::Normal);
        let priority = priority.map(|it| (header::PRIORITY, it.as_str()));
        key.or(priority).map(|_| Box::new(key.into_iter().chain(priority).collect()))
    }
}

/// Any command. A `Box<dyn AnyCommand>` can sit inside another message and be sent later.
///
/// Its JSON is an object with one key, the wire name: `{"billing.refund": {"order": 7}}`.
#[typetag::deserialize]
pub trait AnyCommand: AnyMessage + erased_serde::Serialize {}

/// Any event. A `Box<dyn AnyEvent>` can sit inside another message and be published later.
#[typetag::deserialize]
pub trait AnyEvent: AnyMessage + erased_serde::Serialize {}

/// What `send` takes: a [`Command`], or a `Box<dyn AnyCommand>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a command, so it cannot be sent",
    label = "not a command",
    note = "if it is an event, call `publish` in place of `send`",
    note = "if it is many commands, call `send_all`",
    note = "otherwise add `#[derive(Serialize, Deserialize, Command)]` to it, and pass it by value"
)]
pub trait AsCommand {
    /// The command.
    fn as_command(&self) -> &dyn AnyCommand;
}

/// What `publish` takes: an [`Event`], or a `Box<dyn AnyEvent>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event, so it cannot be published",
    label = "not an event",
    note = "if it is a command, call `send` in place of `publish`",
    note = "if it is many events, call `publish_all`",
    note = "otherwise add `#[derive(Serialize, Deserialize, Event)]` to it, and pass it by value"
)]
pub trait AsEvent {
    /// The event.
    fn as_event(&self) -> &dyn AnyEvent;
}

/// Refuses a boxed message whose wire name is not unique. typetag reveals that only on a read.
fn check_unique<Boxed: DeserializeOwned>(name: &str) -> Result<(), String> {
    let with_no_body = MapDeserializer::<_, value::Error>::new([(name, ())].into_iter());
    match Boxed::deserialize(with_no_body) {
        Err(error) if json::is_shared_name(&error) => {
            Err(format!("it holds a boxed `{name}`, and {}", json::SHARED_NAME))
        }
        _ => Ok(()),
    }
}

macro_rules! erase {
    ($typed:ident, $any:ident, $as_any:ident::$method:ident) => {
        #[diagnostic::do_not_recommend]
        impl<M: $typed> $as_any for M {
            fn $method(&self) -> &dyn $any {
                self
            }
        }

        #[diagnostic::do_not_recommend]
        impl $as_any for Box<dyn $any> {
            fn $method(&self) -> &dyn $any {
                &**self
            }
        }

        impl dyn $any {
            /// The message, if it is an `M`.
            pub fn downcast_ref<M: $typed>(&self) -> Option<&M> {
                (self as &dyn Any).downcast_ref()
            }
        }

        impl Serialize for dyn $any {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let name = self.message_name();
                check_unique::<Box<dyn $any>>(name).map_err(S::Error::custom)?;
                serializer.collect_map([(name, self as &dyn erased_serde::Serialize)])
            }
        }

        impl fmt::Debug for dyn $any {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(self.message_name()).finish_non_exhaustive()
            }
        }
    };
}

erase!(Command, AnyCommand, AsCommand::as_command);
erase!(Event, AnyEvent, AsEvent::as_event);
