//! A check that never fails proves nothing, so here the broker cheats.

use busway::header;
use busway::transport::{Destination, Due, Outgoing};

use crate::case::Case;
use crate::faults::{Fault, Noise};
use crate::options::Transactional;
use crate::stage::{Servers, play};
use crate::workload::Job;
use crate::workload::messages::{SINK, SUBJECT};

/// Changes each message that is sent to one queue.
#[derive(Debug)]
struct Cheat(&'static str, fn(&mut Outgoing));

impl Fault for Cheat {
    fn tamper(&self, message: &mut Outgoing) {
        if message.destination == Destination::Queue(self.0.into()) {
            self.1(message);
        }
    }
}

fn lose(message: &mut Outgoing) {
    message.destination = Destination::Subscribers;
}

#[track_caller]
fn breaks(check: &str, case: Case) {
    let broken = play(&case, Servers::Simulated).err().map(|failure| failure.broken);
    assert!(broken.iter().flatten().any(|it| it.check.ends_with(check)), "it broke {broken:?}");
}

#[test]
fn a_lost_job_is_caught() {
    breaks("at least once", Case::of([Job::default()]).under(Cheat(SUBJECT, lose)));
}

#[test]
fn a_row_without_its_note_is_caught() {
    let case = Case::of([Job::default()]).with(Transactional);
    breaks("exactly-once effects", case.under(Cheat(SINK, lose)));
}

#[test]
fn a_repeat_with_a_new_id_is_caught() {
    let new_id = |note: &mut Outgoing| {
        let id = busway::Clock::system().new_id();
        note.envelope.headers.set(header::ID, id);
    };
    let case = Case::of(vec![Job::default(); 20]).under(Noise::Duplicates);
    breaks("a failed handler sends nothing", case.under(Cheat(SINK, new_id)));
}

#[test]
fn an_early_job_is_caught() {
    let case = Case::of([Job { delay: Some(30), ..Job::default() }]);
    breaks("never early", case.under(Cheat(SUBJECT, |job| job.due = Due::Now)));
}

#[test]
fn an_attempt_that_an_innocent_loses_is_caught() {
    let charge = |job: &mut Outgoing| job.envelope.headers.set(header::ATTEMPTS, 1);
    breaks("poison is contained", Case::of([Job::default()]).under(Cheat(SUBJECT, charge)));
}
