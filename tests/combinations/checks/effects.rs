//! What a call sends and writes stands if it succeeds, and only then.

use std::collections::BTreeMap;

use super::{Run, Verdict, ensure};
use crate::options::Batched;
use crate::stage::record::{Call, Source};

/// Only calls that succeeded are heard of. A repeat has the same id, and nothing else has.
pub(super) fn a_failed_handler_sends_nothing(run: &Run<'_>) -> Verdict {
    let (mut ids, mut senders) = (BTreeMap::new(), BTreeMap::new());
    for (arrival, call) in run.arrivals() {
        let (number, task, source) = (arrival.note.call, call.task, call.source);
        ensure!(
            call.succeeded || went_with_a_batch(run, call),
            "call {number} ({source:?} of {task}) failed, and its note left"
        );
        let id = *ids.entry((task, source, call.deaths)).or_insert(&arrival.id);
        ensure!(*id == arrival.id, "the {source:?} of {task} sent its note under two ids");
        let (other, _) = *senders.entry(&arrival.id).or_insert((task, source));
        ensure!(other == task, "the notes of {other} and {task} have one id");
    }
    for call in run.record.calls.iter().filter(|call| run.upheld_at(call).is_some()) {
        let Call { task, source, .. } = *call;
        ensure!(
            run.is_noted(task, source),
            "the {source:?} of {task} succeeded, and its note is lost"
        );
    }
    Ok(())
}

/// A batch commits inside its messages' layers, and takes along what they have sent so far. So a
/// layer's note stands once the handler that it called is committed, whatever the layer then meets.
fn went_with_a_batch(run: &Run<'_>, layer: &Call) -> bool {
    let is_inside = |call: &Call| {
        (call.task, call.process) == (layer.task, layer.process)
            && call.began > layer.began
            && layer.ended.is_none_or(|ended| call.began < ended)
    };
    layer.source == Source::Layer
        && run.case.ever::<Batched>()
        && run.record.rows.iter().any(|&row| is_inside(&run.record.calls[row]))
}

/// A row and a note commit together, for a call that succeeded, and once for each mark.
pub(super) fn exactly_once_effects(run: &Run<'_>) -> Verdict {
    let (calls, rows) = (&run.record.calls, &run.record.rows);
    let mut committed: Vec<_> = rows.clone();
    for (arrival, call) in run.arrivals() {
        let number = arrival.note.call;
        ensure!(!call.wrote_row || rows.contains(&number), "call {number} has its note and no row");
        if call.in_saga && !committed.contains(&number) {
            committed.push(number);
        }
    }
    for (place, &number) in committed.iter().enumerate() {
        let call = &calls[number];
        ensure!(call.succeeded, "call {number} of {} failed, and was committed", call.task);
        let has_note = run.record.arrivals.iter().any(|arrival| arrival.note.call == number);
        ensure!(has_note, "call {number} has its row and no note");
        // Each message that fails for good has a reaction of its own, whatever its key.
        let is_repeat = |other: &Call| match (call.source, other.source) {
            (Source::Handler, Source::Handler) => run.repeats(call.task, other.task),
            (own, others) => (own, call.task, call.deaths) == (others, other.task, other.deaths),
        };
        let earlier = committed[..place].iter().find(|&&other| is_repeat(&calls[other]));
        ensure!(
            earlier.is_none(),
            "{} was committed twice: calls {earlier:?} and {number}",
            call.task
        );
    }
    Ok(())
}
