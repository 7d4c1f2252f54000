use busway_faults::script::{Run, State};
use busway_faults::soak::{Audit, End, Figures, OrderAudit};

use crate::support::*;

const JOB: End = End::Handled(Step::Job);

fn run(number: u64, step: Step, state: State) -> Run {
    Run { number, id: String::new(), step, attempt: 1, lateness: None, span: 0..0, state }
}

/// The figures for one accepted message, whose number is 10.
fn audit(ends: &[End], happen: impl FnOnce(&mut Audit)) -> Figures {
    let mut audit = Audit::new(10);
    assert_eq!(audit.expect(ends), 10);
    audit.accept();
    happen(&mut audit);
    audit.figures()
}

#[test]
fn a_duplicate_is_counted_and_passes() {
    let figures = audit(&[JOB], |audit| {
        (0..3).for_each(|_| audit.note_run(&run(10, Step::Job, Succeeded)));
    });
    assert_eq!((figures.handled, figures.duplicated, figures.pass()), (1, 2, true));
}

#[test]
fn only_its_own_success_keeps_a_message_from_being_lost() {
    let figures = audit(&[JOB], |audit| {
        for state in [Held, Failed, Cancelled] {
            audit.note_run(&run(10, Step::Job, state));
        }
        audit.note_run(&run(9, Step::Job, Succeeded));
    });
    assert_eq!((figures.lost, figures.duplicated, figures.pass()), (1, 0, false));
}

#[test]
fn an_event_that_one_subscriber_gets_twice_and_the_other_never_is_lost() {
    let figures = audit(&[Step::MainNotice, Step::SideNotice].map(End::Handled), |audit| {
        (0..2).for_each(|_| audit.note_run(&run(10, Step::MainNotice, Succeeded)));
    });
    assert_eq!((figures.lost, figures.duplicated, figures.pass()), (1, 1, false));
}

#[test]
fn one_microsecond_is_early() {
    for (lateness, early) in [(0, 0), (-1, 1)] {
        let timed = Run { lateness: Some(lateness), ..run(10, Step::Job, Succeeded) };
        let figures = audit(&[JOB], |audit| audit.note_run(&timed));
        assert_eq!((figures.early, figures.pass()), (early, early == 0));
    }
}

#[test]
fn the_doomed_and_only_they_must_be_dead() {
    assert!(audit(&[End::Dead], |audit| audit.note_dead(10)).pass());
    assert_eq!(audit(&[End::Dead], |_| {}).lost, 1);
    let figures = audit(&[JOB], |audit| audit.note_dead(10));
    assert_eq!((figures.wrongly_dead, figures.pass()), (1, false));
}

#[test]
fn a_run_without_messages_proves_nothing() {
    assert!(!Audit::new(0).figures().pass());
}

#[test]
fn a_message_is_out_of_order_if_it_begins_before_the_one_ahead_has_ended() {
    let out_of_order = |ahead: &[(u32, State, u64)]| {
        let mut audit = OrderAudit::new(2);
        audit.expect(1, None);
        audit.expect(2, Some(1));
        audit.note_run(&Run { span: 50..60, ..run(2, Step::Job, Succeeded) });
        for &(attempt, state, end) in ahead {
            audit.note_run(&Run { attempt, span: 0..end, ..run(1, Step::Job, state) });
        }
        audit.out_of_order()
    };
    assert_eq!(out_of_order(&[(1, Succeeded, 50), (1, Succeeded, 70)]), 0);
    assert_eq!(out_of_order(&[(1, Failed, 10), (2, Failed, 20)]), 0);
    assert_eq!(out_of_order(&[(1, Succeeded, 51)]), 1);
    assert_eq!(out_of_order(&[(1, Failed, 10), (2, Cancelled, 20), (2, Succeeded, 70)]), 1);
}
