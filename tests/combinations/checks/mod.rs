//! The twelve guarantees of the book, each as a function with its name.
//!
//! Some parts cannot be seen from inside one process, and are left to other tests:
//!
//! | Guarantee | Not checked here | Where |
//! |---|---|---|
//! | 1 | That the server's own disk keeps what it accepted | The soak, which kills brokers |
//! | 5 | Delays of days and years | The core's tests of long delays |
//! | 7 | Handlers that block their threads, and paused processes | `busway-faults` |
//! | 8 | A real abort. Here a killed worker's calls go unanswered, and its tasks are aborted | `busway-faults` |
//! | 9 | A broker's restart or failover, a silent connection, a deleted queue | Each transport's tests |
//! | 11 | Memory in bytes, and the purging of marks | The soak, and the store suite |
//! | 12 | Passwords, in simulation: only real servers have them | The `slow` runs |

mod delivery;
mod effects;
mod poison;
mod repeats;
mod requests;
mod run;
mod workers;

use crate::stage::Stage;

pub(crate) use run::Run;

/// An error says what was seen.
pub(crate) type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($problem:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($problem)+));
        }
    };
}
pub(crate) use ensure;

type Check = fn(&Run<'_>) -> Verdict;

const ALL: &[(&str, Check)] = &[
    ("1. accepted means stored", delivery::accepted_means_stored),
    ("2. at least once", delivery::at_least_once),
    ("3. a failed handler sends nothing", effects::a_failed_handler_sends_nothing),
    ("4. exactly-once effects", effects::exactly_once_effects),
    ("5. never early", delivery::never_early),
    ("6. no sleeping on a backlog", delivery::no_sleeping_on_a_backlog),
    ("7. one worker at a time", workers::one_worker_at_a_time),
    ("8. poison is contained", poison::poison_is_contained),
    ("9. workers heal", workers::workers_heal),
    ("10. stopping is free", workers::stopping_is_free),
    ("11. bounded", workers::bounded),
    ("12. discreet", workers::discreet),
    ("a marked message is skipped", repeats::a_marked_message_is_skipped),
    ("replies are true", requests::replies_are_true),
];

/// A check that failed.
#[derive(Debug)]
pub(crate) struct Broken {
    pub(crate) check: String,
    pub(crate) problem: String,
}

/// Runs the checks above, and those of the case's options and faults.
pub(crate) fn broken(stage: &Stage) -> Vec<Broken> {
    let (case, record) = (&stage.case, stage.record());
    let run = &Run { stage, case, record: &record };
    let shared = ALL.iter().map(|(name, check)| ((*name).to_owned(), check(run)));
    let options = case.deployments.iter().flat_map(|options| &options.0);
    let of_options = options.map(|option| (name_of(option), option.check(run)));
    let of_faults = case.faults.iter().map(|fault| (name_of(fault), fault.check(run)));
    let verdicts = shared.chain(of_options).chain(of_faults);
    verdicts
        .filter_map(|(check, verdict)| Some(Broken { check, problem: verdict.err()? }))
        .collect()
}

fn name_of(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}
