use std::time::{Duration, SystemTime, UNIX_EPOCH};

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::envelope::MAX_DELAY;

/// When a recurring message is sent. A mistake in it is an error from `Bus::start` or
/// `Bus::schedule`.
#[derive(Clone, Debug)]
pub struct Schedule(Result<Rule, String>);

#[derive(Clone, Debug)]
enum Rule {
    Every { millis: u64 },
    Cron(Box<Cron>, TimeZone),
}

impl Schedule {
    /// Ticks at each multiple of `interval` since 1970, so that all workers agree on the times.
    pub fn every(interval: Duration) -> Self {
        Self(if (Duration::from_millis(1)..=MAX_DELAY).contains(&interval) {
            Ok(Rule::Every { millis: interval.as_millis() as u64 })
        } else {
            Err(format!("has the interval {interval:?}: use one from 1 ms to ten years"))
        })
    }

    /// Ticks by a cron expression of five fields, or six with seconds first, in an IANA time zone
    /// such as `Europe/Paris` or `UTC`.
    ///
    /// A set time of day fires once when daylight saving repeats it, and right after the gap when
    /// daylight saving skips it. An expression with `*` or a step in its time follows real time.
    pub fn cron(expression: &str, time_zone: &str) -> Self {
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
        let parsed = parser.sloppy_ranges(true).build().parse(expression.trim());
        let cron = (parsed.map_err(|error| error.to_string()))
            .and_then(|cron| check_steps(expression).map(|()| cron))
            .map_err(|error| format!("has the bad cron expression {expression:?}: {error}"));
        let zone = TimeZone::get(time_zone.trim())
            .map_err(|error| format!("has a bad time zone: {error}"));
        Self(cron.and_then(|cron| Ok(Rule::Cron(Box::new(cron), zone?))))
    }

    /// The first tick after `time`, if there is one.
    pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        match self.0.as_ref().ok()? {
            Rule::Every { millis } => Some(self.latest(time)? + Duration::from_millis(*millis)),
            Rule::Cron(cron, zone) => {
                let next = cron.find_next_occurrence(
                    &whole_second(time)?.to_zoned_datetime(zone.clone()),
                    false,
                );
                next.ok()?.timestamp().try_into().ok()
            }
        }
    }

    /// The last tick at or before `time`, if there is one.
    pub(crate) fn latest(&self, time: SystemTime) -> Option<SystemTime> {
        match self.0.as_ref().ok()? {
            Rule::Every { millis } => {
                let elapsed = time.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64;
                Some(UNIX_EPOCH + Duration::from_millis(elapsed - elapsed % millis))
            }
            Rule::Cron(cron, zone) => {
                let last = cron.find_previous_occurrence(
                    &whole_second(time)?.to_zoned_datetime(zone.clone()),
                    true,
                );
                last.ok()?.timestamp().try_into().ok()
            }
        }
    }

    /// A text that changes when the schedule is edited.
    pub(crate) fn rule(&self) -> String {
        match &self.0 {
            Ok(Rule::Every { millis }) => format!("every {millis} ms"),
            Ok(Rule::Cron(cron, zone)) => {
                format!("{cron} in {}", zone.iana_name().unwrap_or_default())
            }
            Err(_) => String::new(),
        }
    }

    /// The schedule that gave this [`rule`](Self::rule).
    pub(super) fn of_rule(rule: &str) -> Self {
        let millis =
            rule.strip_prefix("every ").and_then(|it| it.strip_suffix(" ms")?.parse().ok());
        let (expression, zone) = rule.rsplit_once(" in ").unwrap_or_default();
        millis.map_or_else(
            || Self::cron(expression, zone),
            |it| Self::every(Duration::from_millis(it)),
        )
    }

    pub(crate) fn problem(&self) -> Option<&str> {
        match &self.0 {
            Err(problem) => Some(problem),
            Ok(_) if self.next_after(UNIX_EPOCH).is_none() => Some("names a date that never comes"),
            Ok(_) => None,
        }
    }
}

/// A step counts within its own field, so `*/90` for minutes would quietly tick every hour.
fn check_steps(expression: &str) -> Result<(), String> {
    const FIELDS: [(&str, u32); 6] = [
        ("seconds", 60),
        ("minutes", 60),
        ("hours", 24),
        ("days", 31),
        ("months", 12),
        ("weekdays", 7),
    ];
    let has_seconds = expression.split_whitespace().count() > 5;
    for (field, (unit, span)) in
        expression.split_whitespace().zip(&FIELDS[usize::from(!has_seconds)..])
    {
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse().ok());
        if let Some(step) = steps.find(|step: &u32| step > span) {
            return Err(format!(
                "a step of {step} {unit} is longer than its field, which starts again after \
                 {span}: use `Schedule::every`"
            ));
        }
    }
    Ok(())
}

fn whole_second(time: SystemTime) -> Option<Timestamp> {
    Timestamp::from_second(Timestamp::try_from(time).ok()?.as_second()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> SystemTime {
        text.parse::<Timestamp>().unwrap().try_into().unwrap()
    }

    fn assert_ticks(expression: &str, from: &str, expected: &[&str]) {
        let schedule = Schedule::of_rule(&Schedule::cron(expression, "Europe/Paris").rule());
        let mut now = time(from);
        for tick in expected {
            let previous = schedule.latest(now);
            now = schedule.next_after(now).unwrap();
            assert_eq!(now, time(tick));
            assert_eq!(schedule.latest(now + Duration::from_millis(3)), Some(now));
            assert_eq!(schedule.latest(now - Duration::from_millis(3)), previous);
        }
    }

    #[test]
    fn a_time_that_daylight_saving_skips_fires_right_after_the_gap() {
        let ticks = ["2026-03-29T03:00+02:00", "2026-03-30T02:30+02:00"];
        assert_ticks("30 2 * * *", "2026-03-28T12:00+01:00", &ticks);
    }

    #[test]
    fn a_time_that_daylight_saving_repeats_fires_once() {
        let ticks = ["2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"];
        assert_ticks("30 2 * * *", "2026-10-24T12:00+02:00", &ticks);
    }

    #[test]
    fn an_hourly_schedule_follows_real_time_through_a_repeated_hour() {
        let ticks = ["2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00", "2026-10-25T03:00+01:00"];
        assert_ticks("0 * * * *", "2026-10-25T01:30+02:00", &ticks);
    }

    #[test]
    fn a_step_may_start_from_a_number() {
        let ticks = ["2026-10-25T02:45+02:00", "2026-10-25T02:00+01:00", "2026-10-25T02:15+01:00"];
        assert_ticks("0/15 * * * *", "2026-10-25T02:31+02:00", &ticks);
        assert_ticks("5/20 * * * *", "2026-06-01T12:06+02:00", &["2026-06-01T12:25+02:00"]);
    }

    #[test]
    fn a_step_that_is_longer_than_its_field_is_refused() {
        for (expression, cause) in [
            ("*/90 * * * *", "90 minutes"),
            ("*/90 * * * * *", "90 seconds"),
            ("0 1,0-23/36 * * *", "36 hours"),
            ("0 0 0 */45 * *", "45 days"),
        ] {
            let schedule = Schedule::cron(expression, "UTC");
            assert!(schedule.problem().unwrap().contains(cause), "{schedule:?}");
        }
        assert_eq!(Schedule::cron("*/60 */24 * * *", "UTC").problem(), None);
    }

    #[test]
    fn zones_are_known_on_a_machine_that_has_no_zone_files() {
        let bundled = jiff::tz::TimeZoneDatabase::bundled();
        assert!(bundled.get("UTC").is_ok() && bundled.get("Europe/Paris").is_ok());
    }

    #[test]
    fn a_mistake_is_named() {
        let problem = |schedule: Schedule| schedule.problem().unwrap_or_default().to_owned();
        assert!(problem(Schedule::cron("61 * * * *", "UTC")).contains("61 * * * *"));
        assert!(problem(Schedule::cron("0 9 * * *", "Europe/Atlantis")).contains("Atlantis"));
        assert!(problem(Schedule::cron("0 0 30 2 *", "UTC")).contains("never"));
        assert!(problem(Schedule::every(Duration::ZERO)).contains("interval"));
        assert_eq!(problem(Schedule::cron(" 0 9 * * mon-FRI\r\n", "europe/paris ")), "");
    }
}
