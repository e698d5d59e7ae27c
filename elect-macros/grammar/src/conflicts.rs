//! The options that cannot go together, and those that need another.

use crate::name::Name;
use crate::options::DEFAULT_TTL;
use crate::settings::{Refusal, Settings, Value};

pub(crate) fn check(settings: &Settings) -> Result<(), Refusal> {
    let due = due_option(settings)?;
    check_needs(settings)?;
    check_late_ticks(settings)?;
    check_choice_of_node(settings, due)?;
    check_reruns(settings)?;
    check_against_ttl(settings, due)
}

/// The one option that says when the job is due, if there is any.
fn due_option(settings: &Settings) -> Result<Option<Name>, Refusal> {
    let mut chosen = names_that_apply([
        (Name::OncePer, settings.once_per.is_set()),
        (Name::Cron, settings.cron.is_set()),
        (Name::Always, settings.always),
        (Name::Once, settings.once),
        (Name::EveryCall, settings.every_call),
    ]);
    match (chosen.next(), chosen.next()) {
        (Some(first), Some(second)) => {
            Err(remove_one(second, &format!("`{first}` and `{second}` both say when a job is due")))
        }
        (only, _) => Ok(only.filter(|name| *name != Name::EveryCall)),
    }
}

fn check_needs(settings: &Settings) -> Result<(), Refusal> {
    let Settings { once_per, cron, tz, catch_up, backfill, spread, attempts, backoff, .. } =
        settings;
    for (option, is_set, needed, is_there) in [
        (Name::Tz, tz.is_set(), Name::Cron, cron.is_set()),
        (Name::CatchUp, catch_up.is_set(), Name::Cron, cron.is_set()),
        (Name::Backfill, backfill.is_set(), Name::Cron, cron.is_set()),
        (Name::Spread, spread.is_set(), Name::Cron, cron.is_set()),
        (Name::After, !settings.after.is_empty(), Name::Cron, cron.is_set()),
        (Name::LimitKey, settings.limit_key.is_set(), Name::Limit, settings.limit.is_set()),
        (Name::Backoff, backoff.is_set(), Name::Attempts, attempts.is_set()),
    ] {
        if is_set && !is_there {
            let example = needed.example();
            let reason =
                format!("`{option}` needs `{needed}`: add `{example}`, or remove `{option}`");
            return Err(Refusal::new(option, reason));
        }
    }
    if attempts.is_set() && !cron.is_set() && !once_per.is_set() {
        let advice = if settings.always || settings.once {
            "remove it, since this job is run again after every failure"
        } else {
            "add one of them, or remove `attempts`"
        };
        let reason = format!("`attempts` needs `cron` or `once_per`: {advice}");
        return Err(Refusal::new(Name::Attempts, reason));
    }
    Ok(())
}

/// The options that are wrong only for this key, which is a template or was made from one.
pub(crate) fn check_against_key(
    settings: &Settings,
    key: &str,
    has_placeholder: bool,
) -> Result<(), Refusal> {
    if settings.after.iter().any(|other| other == key) {
        return Err(Refusal::new(
            Name::After,
            format!("`{key}` would wait for itself: name another job in `after`"),
        ));
    }
    if settings.limit.is_set() && !settings.limit_key.is_set() && !has_placeholder {
        let reason = "`limit` counts the keys of one template, and this key has no placeholder: add `limit_key = \"vendor\"` to the jobs that share the limit";
        return Err(Refusal::new(Name::Limit, reason));
    }
    Ok(())
}

fn check_late_ticks(settings: &Settings) -> Result<(), Refusal> {
    if settings.catch_up.is_set() && settings.backfill.is_set() {
        return Err(remove_one(
            Name::Backfill,
            "`catch_up` runs only the latest of the ticks that were missed, and `backfill` runs \
             every one",
        ));
    }
    Ok(())
}

fn check_choice_of_node(settings: &Settings, due: Option<Name>) -> Result<(), Refusal> {
    let mut preferences =
        names_that_apply([(Name::Sticky, settings.sticky), (Name::Vote, settings.vote.is_set())]);
    match (preferences.next(), preferences.next(), due) {
        (Some(_), Some(_), _) => Err(remove_one(
            Name::Vote,
            "`sticky` keeps a job on one node and `vote` spreads it over all of them",
        )),
        (Some(option), None, Some(due @ (Name::Always | Name::Once))) => {
            let reason = format!(
                "`{option}` picks a node for each tick, and a job with `{due}` has no ticks: \
                 remove `{option}`"
            );
            Err(Refusal::new(option, reason))
        }
        _ => Ok(()),
    }
}

/// Four options start a job again when its run is cut short. One of them is enough, and none can
/// let that run go on.
fn check_reruns(settings: &Settings) -> Result<(), Refusal> {
    if settings.limit.is_set() && settings.finish_on_lease_lost {
        return Err(remove_one(
            Name::OnLeaseLost,
            "a body that goes on under `on_lease_lost = \"finish\"` would not count towards `limit`",
        ));
    }
    let mut reruns = names_that_apply([
        (Name::Attempts, settings.attempts.known().is_some_and(|&count| count > 1)),
        (Name::Always, settings.always),
        (Name::Once, settings.once),
        (Name::Takeover, settings.takeover),
    ]);
    match (reruns.next(), reruns.next()) {
        (Some(first), Some(second)) => {
            let reason = format!(
                "`{first}` already runs the job again when its node dies: remove `{second}`"
            );
            Err(Refusal::new(second, reason))
        }
        (Some(option), None) if settings.finish_on_lease_lost => Err(remove_one(
            Name::OnLeaseLost,
            &format!(
                "`{option}` starts the job on another node when the lease is lost, so a body that \
                 goes on under `on_lease_lost = \"finish\"` would overlap it"
            ),
        )),
        _ => Ok(()),
    }
}

fn check_against_ttl(settings: &Settings, due: Option<Name>) -> Result<(), Refusal> {
    let (ttl, origin) = match settings.ttl {
        Value::Unset => (DEFAULT_TTL, " by default"),
        Value::Known(ttl) => (ttl, ""),
        Value::Unknown => return Ok(()),
    };
    if let Value::Known(window) = settings.vote
        && window >= ttl / 2
    {
        let reason = format!(
            "`vote` is {window:?} and must be below half of `ttl`, which is {ttl:?}{origin}: \
             shorten `vote` or raise `ttl`"
        );
        return Err(Refusal::new(Name::Vote, reason));
    }
    if let Value::Known(limit) = settings.retry_for
        && limit > ttl
        && due.is_none()
    {
        let reason = format!(
            "`retry_for` is {limit:?} and so above `ttl`, which is {ttl:?}{origin}: shorten \
             `retry_for`, raise `ttl`, or add `cron`, `once_per`, `always` or `once`"
        );
        return Err(Refusal::new(Name::RetryFor, reason));
    }
    Ok(())
}

fn names_that_apply<const N: usize>(options: [(Name, bool); N]) -> impl Iterator<Item = Name> {
    options.into_iter().filter_map(|(name, applies)| applies.then_some(name))
}

fn remove_one(option: Name, conflict: &str) -> Refusal {
    Refusal::new(option, format!("{conflict}: remove one of the two"))
}
