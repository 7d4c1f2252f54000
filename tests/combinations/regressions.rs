//! Cases that once broke a check, written out so that no change to the drawing loses them.

use crate::case::Case;
use crate::faults::{Crash, FullQueue, Outage, Pause, Redeploy, Renamed};
use crate::options::{
    Batched, Breaker, Concurrency, Idempotent, Late, Layer, Layers, OnExhausted, Ordered, Sagas,
    Transactional,
};
use crate::search::holds;
use crate::stage::{Moment, Step};
use crate::workload::Behaviour::{self, *};
use crate::workload::messages::SUBJECT;
use crate::workload::{Job, Kind};

fn job(behaviour: Behaviour) -> Job {
    Job { at: 10, behaviour, ..Job::default() }
}

fn keyed(behaviour: Behaviour) -> Job {
    Job { idempotency_key: Some(0), ..job(behaviour) }
}

fn layers<const N: usize>(layers: [Layer; N]) -> Layers {
    Layers { layers: layers.into(), on_endpoint: false }
}

#[test]
fn two_messages_under_one_key_each_have_their_reaction() {
    for with_tx in [false, true] {
        holds(Case::of([keyed(Fails), keyed(Fails)]).with(OnExhausted { with_tx }));
    }
}

#[test]
fn a_message_for_a_finished_saga_is_not_lost() {
    holds(Case::of(vec![job(Succeeds); 4]).with(Sagas { steps: 1, late: Late::DeadLetter }));
}

#[test]
fn a_call_that_a_layer_repeats_swallows_or_drops_leaves_nothing() {
    for layer in [Layer::Retries, Layer::Swallows, Layer::GivesUp] {
        let case = Case::of([job(Flaky(1)), job(Hangs)]).with(layers([layer, Layer::Sends]));
        holds(case.clone());
        holds(case.clone().with(Transactional));
        holds(case.with(Sagas { steps: 9, late: Late::DeadLetter }));
    }
}

#[test]
fn a_layer_that_answers_for_a_transactional_handler_is_heard() {
    holds(Case::of([job(Succeeds)]).with(Transactional).with(layers([Layer::Answers])));
}

#[test]
fn a_batch_that_runs_again_keeps_what_a_layer_sent() {
    let case = Case::of([job(Succeeds), job(Flaky(1))]).with(layers([Layer::Sends]));
    holds(case.clone().with(Batched { size: 2, window: 1, fails_whole: true }));
    holds(case.with(Transactional).with(Batched { size: 2, window: 1, fails_whole: false }));
}

#[test]
fn a_full_queue_does_not_reorder_a_key() {
    let case = Case::of(vec![Job { partition_key: Some(0), ..job(Succeeds) }; 8]).with(Ordered);
    holds(case.under(FullQueue { queue: SUBJECT, during: 0..40, drains: true }));
}

#[test]
fn lines_are_drained_after_order_is_given_up() {
    for rolling in [false, true] {
        let jobs = (0..20).map(|n| Job { at: n * 3, partition_key: Some(0), ..job(Flaky(2)) });
        let case = Case { workers: 2, ..Case::of(jobs) };
        holds(case.with(Ordered).then(Redeploy { at: 20, rolling }));
    }
}

#[test]
fn a_renamed_handler_gets_the_retries_of_its_former_name() {
    let case = Case::of([Job { kind: Kind::Event, ..job(Flaky(2)) }]);
    holds(case.then(Redeploy { at: 11, rolling: false }).with(Renamed));
}

#[test]
fn a_killer_is_not_saved_by_waiting_for_its_claim() {
    holds(Case::of([keyed(Kills), keyed(Kills)]));
    holds(Case::of([job(Kills), Job { at: 25, ..job(Slow) }]).with(Ordered));
}

#[test]
fn a_layers_second_call_has_the_ids_of_a_first_one_after_a_crash() {
    let crash = Crash { at: 5, worker: 0, moment: Some(Moment::Before(Step::Settle)) };
    holds(Case::of([job(Flaky(1))]).with(layers([Layer::Retries])).under(crash));
}

#[test]
fn a_worker_whose_store_is_down_is_not_ready() {
    let outage = || Outage { of_store: true, during: 5..150, of_one_worker: false };
    holds(Case::of([job(Succeeds)]).with(Idempotent).under(outage()));
    holds(Case::of([job(Succeeds)]).with(Transactional).under(outage()));
}

#[test]
fn a_paused_ordered_endpoint_leaves_its_backlog_in_the_queue() {
    holds(Case::of([Job { at: 50, ..job(Succeeds) }]).with(Ordered).under(Pause(0..80)));
}

#[test]
fn a_message_that_keeps_failing_under_a_breaker_ends_as_a_dead_letter() {
    holds(Case::of([job(Fails), job(Succeeds)]).with(Breaker { failures: 1, pause: 3 }));
}

#[test]
fn a_batch_commits_nothing_for_a_message_that_its_layer_gave_up_on() {
    // The second job has the first run again, beside the third, until its layer's time is up.
    let jobs = [job(Slow), job(Fails), Job { at: 42, ..job(Succeeds) }];
    let case = Case::of(jobs).with(layers([Layer::GivesUp]));
    holds(case.with(Transactional).with(Batched { size: 2, window: 5, fails_whole: false }));
}

#[test]
fn a_killer_keeps_its_count_when_order_is_given_up() {
    let case = Case::of([job(Succeeds), job(Kills)]);
    holds(case.with(Ordered).then(Redeploy { at: 60, rolling: false }));
}

#[test]
fn busy_workers_with_and_without_order_do_not_pass_a_message_back_and_forth_without_rest() {
    let jobs = (0..8).map(|n| Job { at: 10 + n * 2, ..job(Slow) });
    let case = Case { workers: 3, ..Case::of(jobs) }.with(Ordered).with(Concurrency(1));
    holds(case.then(Redeploy { at: 12, rolling: true }).with(Concurrency(1)));
}
