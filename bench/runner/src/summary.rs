//! Medians and ratios. This is also the shape of the JSON output.

use std::collections::BTreeMap;

use harness::{Figures, Transport};
use serde::Serialize;

use crate::plan::Trial;
use crate::scenario::Comparison;

#[derive(Serialize)]
pub struct Summary<'a> {
    pub conditions: &'a [String],
    pub rows: Vec<Row<'a>>,
    pub ratios: Vec<Ratio>,
}

#[derive(Serialize)]
pub struct Row<'a> {
    pub transport: Transport,
    pub scenario: &'static str,
    pub system: &'static str,
    pub messages: u64,
    pub figures: BTreeMap<&'a str, Spread>,
    pub rounds: &'a [Figures],
    pub errors: &'a [String],
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

#[derive(Serialize)]
pub struct Ratio {
    pub transport: Transport,
    pub scenario: &'static str,
    pub figure: &'static str,
    /// What Busway's median was divided by, if anything.
    pub against: Option<String>,
    pub value: f64,
    pub target: Option<f64>,
    pub more_is_better: bool,
    pub met: Option<bool>,
}

impl<'a> Summary<'a> {
    pub fn new(conditions: &'a [String], trials: &'a [Trial]) -> Self {
        let ratios = trials.iter().flat_map(|subject| {
            subject.comparisons().filter_map(|comparison| ratio(subject, comparison, trials))
        });
        Self { conditions, rows: trials.iter().map(row).collect(), ratios: ratios.collect() }
    }
}

fn row<'a>(trial: &'a Trial) -> Row<'a> {
    let names = trial.rounds.iter().flat_map(Figures::keys);
    Row {
        transport: trial.transport,
        scenario: trial.scenario.name,
        system: trial.entrant.name,
        messages: trial.messages,
        figures: names.filter_map(|name| Some((name.as_str(), spread(trial, name)?))).collect(),
        rounds: &trial.rounds,
        errors: &trial.errors,
    }
}

fn spread(trial: &Trial, figure: &str) -> Option<Spread> {
    let mut values: Vec<f64> =
        trial.rounds.iter().filter_map(|round| round.get(figure)).copied().collect();
    values.sort_by(f64::total_cmp);
    let (&min, &max) = (values.first()?, values.last()?);
    let median = f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2]);
    Some(Spread { median, min, max })
}

fn ratio(subject: &Trial, comparison: &Comparison, trials: &[Trial]) -> Option<Ratio> {
    let median = |trial| Some(spread(trial, comparison.figure)?.median);
    let more_is_better = comparison.more_is_better();
    let merit = |value: f64| if more_is_better { value } else { -value };
    let (mut value, mut against) = (median(subject)?, None);

    let baselines: Vec<_> =
        trials.iter().filter(|trial| trial.is_baseline(subject, comparison)).collect();
    if !comparison.roles.is_empty() {
        let medians = baselines.iter().filter_map(|&trial| Some((trial, median(trial)?)));
        let (best, divisor) = medians.max_by(|(_, a), (_, b)| merit(*a).total_cmp(&merit(*b)))?;
        value /= divisor;
        against = Some(match comparison.scenario {
            Some(scenario) => format!("{} in {scenario}", best.entrant.name),
            None => best.entrant.name.into(),
        });
    }

    // A target is not judged while a system that it names has failed, or was left out.
    let sound = baselines.len() >= entered(subject, comparison)
        && baselines.iter().chain([&subject]).all(|trial| trial.errors.is_empty());
    Some(Ratio {
        transport: subject.transport,
        scenario: subject.scenario.name,
        figure: comparison.figure,
        against,
        value,
        target: comparison.target,
        more_is_better,
        met: comparison.target.filter(|_| sound).map(|target| merit(value) >= merit(target)),
    })
}

/// How many baselines the subject's own scenario has. Those of another scenario always run.
fn entered(subject: &Trial, comparison: &Comparison) -> usize {
    let entrants = subject.scenario.entrants.iter().filter(|_| comparison.scenario.is_none());
    let present = entrants.filter(|(_, counts)| counts.get(subject.transport as usize) > Some(&0));
    present.filter(|(entrant, _)| comparison.roles.contains(&entrant.role)).count()
}
