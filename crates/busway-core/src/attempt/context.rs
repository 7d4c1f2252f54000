use std::any::Any;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Site;
use super::transaction::SharedTransaction;
use crate::clock::Clock;
use crate::envelope::{Envelope, Headers, header};
use crate::error::{BoxError, Error};
use crate::extensions::Extensions;
use crate::gateway::StoreHandle;
use crate::send::{Cancelling, Cause, PendingSends, Sending, sending_methods};

/// One attempt at one message, as its handler sees it.
///
/// What is sent through it leaves only if the attempt succeeds, and carries the message's
/// correlation id. It is cheap to clone, and refuses to send once the handler has returned.
#[derive(Clone)]
pub struct Context(Arc<Attempt>);

struct Attempt {
    envelope: Envelope,
    site: Arc<Site>,
    pending: PendingSends,
    transaction: Option<SharedTransaction>,
    skipped: OnceLock<Skipped>,
    progress: Mutex<Progress>,
    extensions: OnceLock<Arc<Extensions>>,
    /// The context of the layer that made this call, if one did.
    outer: Option<Context>,
}

#[derive(Default)]
struct Progress {
    locals: Vec<Box<dyn Any + Send>>,
    reply: Option<Bytes>,
    layers_waiting: u32,
    layers_ready_at: Option<Instant>,
    committed_in_a_batch: bool,
    lost_writes: bool,
}

/// Why a message was acknowledged without its handler running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Skipped {
    Unwanted,
    Duplicate,
    /// Its saga has finished, or it is a timeout that was replaced or cancelled.
    Late,
}

impl Context {
    sending_methods!();

    /// Removes the message that waits under this schedule key, and says whether it did.
    ///
    /// With `Tx` or a saga it commits with the rest, and if the message falls due before then the
    /// attempt runs again. Otherwise it takes effect at once, and stands if the attempt fails.
    pub fn cancel(&self, key: impl Display) -> Cancelling<'_> {
        Cancelling::new(&self.0.site.sender, Some(self.cause()), key)
    }

    /// The message's id, which is the same in every attempt.
    pub fn id(&self) -> &str {
        self.0.envelope.id().unwrap_or_default()
    }

    /// The message's wire name.
    pub fn message_type(&self) -> &str {
        self.0.envelope.message_type().unwrap_or_default()
    }

    /// Which attempt this is, from 1. A redelivery after a crash or a shutdown is not a new one.
    pub fn attempt(&self) -> u32 {
        let failures = if self.0.site.is_reaction { header::REACTIONS } else { header::ATTEMPTS };
        self.0.envelope.count(failures).saturating_add(1)
    }

    /// The message's headers.
    pub fn headers(&self) -> &Headers {
        &self.0.envelope.headers
    }

    /// The message as it arrived: its headers, and the bytes of its body.
    pub fn envelope(&self) -> &Envelope {
        &self.0.envelope
    }

    /// The values that this attempt's layers, extractors and handler pass to each other.
    pub fn extensions(&self) -> &Extensions {
        self.outermost().extensions.get_or_init(Arc::default)
    }

    /// The clock that the bus follows, which in a test is the virtual one.
    pub fn clock(&self) -> &Clock {
        &self.0.site.sender.gateway.clock
    }

    /// The bus's store, or an error if it has none.
    pub fn store(&self) -> Result<&StoreHandle, Error> {
        self.0.site.sender.gateway.store("`ctx.store()`")
    }

    /// The id of the message that began this conversation, which may be this one.
    pub fn correlation_id(&self) -> &str {
        self.headers().get(header::CORRELATION_ID).unwrap_or(self.id())
    }

    /// The id of the message whose handler sent this one.
    pub fn causation_id(&self) -> Option<&str> {
        self.headers().get(header::CAUSATION_ID)
    }

    /// A key to hand to a payment provider, which is the same in every attempt and redelivery.
    ///
    /// It is the sender's idempotency key if there is one, and otherwise a UUID that is unique to
    /// this message and this handler.
    pub fn idempotency_key(&self) -> String {
        self.envelope().idempotency_key().map_or_else(|| self.mark_key().to_string(), str::to_owned)
    }

    /// What went wrong in the previous attempt. In `on_exhausted` it is the final failure.
    pub fn last_error(&self) -> Option<&str> {
        self.headers().get(header::ERROR)
    }

    /// The endpoint's name.
    pub fn endpoint(&self) -> &str {
        &self.0.site.endpoint
    }

    /// The handler's name.
    pub fn handler(&self) -> &str {
        &self.0.site.handler
    }

    /// A token that is cancelled when the worker begins to stop.
    pub fn shutdown_token(&self) -> CancellationToken {
        self.0.site.shutdown.child_token()
    }
}

impl Context {
    pub(crate) fn new(envelope: Envelope, site: Arc<Site>) -> Self {
        let transaction = site.transactional.then(Arc::default);
        Self(Arc::new(Attempt {
            envelope,
            site,
            pending: PendingSends::new(),
            transaction,
            skipped: OnceLock::new(),
            progress: Mutex::default(),
            extensions: OnceLock::new(),
            outer: None,
        }))
    }

    /// The context of an attempt that an outer layer makes with this one. They share only their
    /// extensions.
    pub(crate) fn for_attempt(&self) -> Self {
        let attempt = Self::new(self.0.envelope.clone(), Arc::clone(&self.0.site));
        attempt
            .0
            .extensions
            .get_or_init(|| Arc::clone(self.0.extensions.get_or_init(Arc::default)));
        attempt
    }

    /// The context of a call that a layer makes with this one.
    pub(super) fn for_call(&self, shares_transaction: bool) -> Self {
        let own_or_shared =
            |outer| if shares_transaction { Arc::clone(outer) } else { Arc::default() };
        Self(Arc::new(Attempt {
            envelope: self.0.envelope.clone(),
            site: Arc::clone(&self.0.site),
            pending: self.0.pending.begin_call(),
            transaction: self.transaction().map(own_or_shared),
            skipped: OnceLock::new(),
            progress: Mutex::default(),
            extensions: OnceLock::new(),
            outer: Some(self.clone()),
        }))
    }

    /// This context, and those of the layers around it, innermost first.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |ctx| ctx.0.outer.as_ref())
    }

    fn outermost(&self) -> &Attempt {
        &self.lineage().last().unwrap_or(self).0
    }

    /// Records that a batch has committed the message's mark and what was sent for it so far.
    pub(crate) fn note_batch_commit(&self) {
        self.lineage().for_each(|ctx| ctx.pending().forget_copied());
        self.outermost().progress.lock().committed_in_a_batch = true;
    }

    pub(crate) fn was_committed_in_a_batch(&self) -> bool {
        self.outermost().progress.lock().committed_in_a_batch
    }

    /// Records that a failed call rolled back a shared transaction, and its layer's writes with it.
    pub(super) fn note_lost_writes(&self) {
        self.outermost().progress.lock().lost_writes = true;
    }

    pub(crate) fn has_lost_writes(&self) -> bool {
        self.outermost().progress.lock().lost_writes
    }

    pub(crate) fn site(&self) -> &Site {
        &self.0.site
    }

    pub(crate) fn pending(&self) -> &PendingSends {
        &self.0.pending
    }

    pub(crate) fn transaction(&self) -> Option<&SharedTransaction> {
        self.0.transaction.as_ref()
    }

    /// The context of a whole batch. It gets a new id, because a retried batch may have other
    /// members, and what it sends must not be mistaken for a duplicate.
    pub(crate) fn for_batch(&self) -> Self {
        let mut headers = Headers::from_iter([(header::TYPE, self.message_type())]);
        headers.push_id(header::ID, self.clock().new_id());
        Self::new(Envelope { headers, body: Bytes::new() }, Arc::clone(&self.0.site))
    }

    /// Uses the value of type `T` that a feature keeps for this one call. Unlike the
    /// [extensions](Self::extensions), it is not shared with the layers around the call.
    pub(crate) fn with_local<T: Default + Send + 'static, R>(
        &self,
        look: impl FnOnce(&mut T) -> R,
    ) -> R {
        let locals = &mut self.0.progress.lock().locals;
        if let Some(local) = locals.iter_mut().find_map(|local| local.downcast_mut()) {
            return look(local);
        }
        let mut local = Box::default();
        let result = look(&mut local);
        locals.push(local);
        result
    }

    /// Takes over the reply of a call that was made with this context, or why it was skipped.
    pub(crate) fn take_result_of(&self, call: &Self) {
        call.skipped().into_iter().for_each(|why| self.skip(why));
        call.take_reply().into_iter().for_each(|reply| self.set_reply(reply));
    }

    pub(super) fn set_reply(&self, body: Bytes) {
        self.0.progress.lock().reply = Some(body);
    }

    pub(crate) fn take_reply(&self) -> Option<Bytes> {
        self.0.progress.lock().reply.take()
    }

    /// The key of the idempotency mark, which records that this handler completed this message.
    pub(crate) fn mark_key(&self) -> Uuid {
        match self.0.site.is_reaction {
            // `on_exhausted` runs for each failed message, even if they share an idempotency key.
            true => self.envelope().derive_id(&self.identity(), ""),
            false => self.envelope().derive_mark(&self.identity()),
        }
    }

    /// The id that marks and outgoing ids derive from. For an `on_exhausted` handler it changes
    /// with each dead-lettering, so that a run after a replay is not taken for a duplicate.
    fn identity(&self) -> Uuid {
        let Attempt { site, envelope, .. } = &*self.0;
        match envelope.headers.get(header::DEATHS).filter(|_| site.is_reaction) {
            Some(deaths) => Uuid::new_v5(&site.identity, deaths.as_bytes()),
            None => site.identity,
        }
    }

    pub(crate) fn skip(&self, why: Skipped) {
        self.0.skipped.get_or_init(|| why);
    }

    /// Skips the message. The error only stops the handler from running, and is not reported.
    pub(crate) fn skip_from_extractor(&self, why: Skipped) -> BoxError {
        self.skip(why);
        "the message is skipped".into()
    }

    pub(crate) fn skipped(&self) -> Option<Skipped> {
        self.0.skipped.get().copied()
    }

    /// Suspends the handler's timeout, which starts afresh when the returned guard is dropped.
    pub(crate) fn stop_the_clock(&self) -> impl Drop {
        struct Stopped<'a>(&'a Mutex<Progress>);
        impl Drop for Stopped<'_> {
            fn drop(&mut self) {
                let mut progress = self.0.lock();
                progress.layers_waiting -= 1;
                progress.layers_ready_at = Some(Instant::now());
            }
        }
        let progress = &self.outermost().progress;
        progress.lock().layers_waiting += 1;
        Stopped(progress)
    }

    /// When the timeout was last started afresh, if ever.
    pub(crate) fn clock_restarted_at(&self) -> Option<Instant> {
        let progress = self.0.progress.lock();
        if progress.layers_waiting > 0 { Some(Instant::now()) } else { progress.layers_ready_at }
    }

    fn sending<Kind, Count>(&self, drafts: Result<Count, Error>) -> Sending<'_, Kind, Count> {
        Sending::new(&self.0.site.sender, Some(self.cause()), drafts)
    }

    fn cause(&self) -> Cause<'_> {
        let Attempt { envelope, site, pending, .. } = &*self.0;
        Cause {
            incoming: envelope,
            endpoint: &site.endpoint,
            handler: self.identity(),
            pending,
            outermost: &self.outermost().pending,
            extensions: &self.outermost().extensions,
            transactional: site.transactional,
        }
    }
}

brief_debug!(
    Context,
    |it| endpoint = it.endpoint(),
    message = it.0.envelope,
    attempt = it.attempt()
);
