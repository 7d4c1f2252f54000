//! Chooses what to run.

use anyhow::{Result, ensure};
use harness::{Figures, Transport};

use crate::Options;
use crate::scenario::{Comparison, Entrant, Role, Scenario, TRANSPORTS, transport_name};

/// One system in one scenario on one transport, with what each round measured.
pub struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub transport: Transport,
    pub entrant: Entrant,
    pub messages: u64,
    pub rounds: Vec<Figures>,
    pub errors: Vec<String>,
}

impl Trial<'_> {
    pub fn label(&self) -> String {
        format!("{} {}", transport_name(self.transport), self.scenario.name)
    }

    /// The comparisons that this trial is the subject of.
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        let subject = self.entrant.role == Role::Busway;
        let all = self.scenario.comparisons.iter();
        all.filter(move |comparison| subject && comparison.transports.contains(&self.transport))
    }

    pub fn is_baseline(&self, subject: &Trial, comparison: &Comparison) -> bool {
        self.transport == subject.transport
            && self.scenario.name == comparison.scenario.unwrap_or(subject.scenario.name)
            && comparison.roles.contains(&self.entrant.role)
    }
}

/// The trials that the options name, and those of other scenarios that they are compared with.
pub fn choose<'a>(
    groups: &'a [(&str, Vec<Scenario>)],
    options: &Options,
) -> Result<Vec<Trial<'a>>> {
    let mut all = Vec::new();
    for transport in TRANSPORTS {
        for (group, scenarios) in groups {
            let trials =
                scenarios.iter().flat_map(|scenario| trials(scenario, transport, options.size));
            all.extend(trials.map(|trial| (*group, trial)));
        }
    }

    let mut named = vec![true; all.len()];
    let mut narrow = |option: &str, given: &[String], names: Names| {
        for name in given {
            let known =
                all.iter().any(|(group, trial)| names(group, trial).contains(&name.as_str()));
            ensure!(known, "no {option} is called '{name}'; see scripts/bench --list");
        }
        for ((group, trial), named) in all.iter().zip(&mut named) {
            let names = names(group, trial);
            *named &= given.is_empty() || given.iter().any(|name| names.contains(&name.as_str()));
        }
        Ok(())
    };
    narrow("transport", &options.transport, |_, trial| vec![transport_name(trial.transport)])?;
    narrow("scenario", &options.scenario, |group, trial| vec!["all", group, trial.scenario.name])?;
    narrow("system", &options.system, |_, trial| vec![trial.entrant.name])?;

    let mut wanted = named.clone();
    for ((_, subject), _) in all.iter().zip(named).filter(|(_, named)| *named) {
        for comparison in subject.comparisons().filter(|comparison| comparison.scenario.is_some()) {
            for ((_, trial), wanted) in all.iter().zip(&mut wanted) {
                *wanted |= trial.is_baseline(subject, comparison);
            }
        }
    }
    ensure!(wanted.contains(&true), "that system does not run in that scenario on that transport");
    Ok(all
        .into_iter()
        .zip(wanted)
        .filter(|(_, wanted)| *wanted)
        .map(|((_, trial), _)| trial)
        .collect())
}

/// The names by which an option can choose a trial, given its group.
type Names = for<'a> fn(&'a str, &Trial) -> Vec<&'a str>;

fn trials(scenario: &Scenario, transport: Transport, size: f64) -> impl Iterator<Item = Trial<'_>> {
    scenario.entrants.iter().filter_map(move |&(entrant, ref counts)| {
        let messages = *counts.get(transport as usize)?;
        (messages > 0).then(|| Trial {
            scenario,
            transport,
            entrant,
            messages: (messages as f64 * size).ceil() as u64,
            rounds: Vec::new(),
            errors: Vec::new(),
        })
    })
}
