//! The ranges of durations, and the options that cannot go together. `Job` applies the same rules
//! at run time, to values that are not known here.

use std::time::Duration;

use super::name::Name;

const DEFAULT_TTL: Duration = Duration::from_secs(10);
const DAY_IN_SECONDS: u64 = 24 * 60 * 60;

/// What is known of a duration option at compile time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Length {
    #[default]
    Unset,
    Literal(Duration),
    Expression,
}

/// The options that constrain one another.
#[derive(Debug, Default)]
pub struct Choices {
    pub ttl: Length,
    pub once_per: Length,
    pub retry_for: Length,
    pub vote: Length,
    pub sticky: bool,
    pub takeover: bool,
    pub finish_on_lease_lost: bool,
}

pub fn check_range(name: Name, length: Duration) -> Result<(), String> {
    let (min_millis, max_days) = if name == Name::Ttl { (100, 30) } else { (1, 366) };
    if length < Duration::from_millis(min_millis) {
        Err(format!("`{name}` is too short: write at least \"{min_millis}ms\""))
    } else if length > Duration::from_secs(max_days * DAY_IN_SECONDS) {
        Err(format!("`{name}` is too long: write at most \"{max_days}days\""))
    } else {
        Ok(())
    }
}

/// On a conflict, returns the option to blame and the reason.
pub fn check_pairs(choices: &Choices) -> Result<(), (Name, String)> {
    if choices.sticky && choices.vote != Length::Unset {
        let reason = "`sticky` keeps a job on one node and `vote` spreads it over all of them: \
                      remove one of the two";
        return Err((Name::Vote, reason.into()));
    }
    if choices.takeover && choices.finish_on_lease_lost {
        let reason = "`takeover` starts the job on another node when the lease is lost, so a body \
                      that goes on to finish would overlap it: remove one of the two";
        return Err((Name::OnLeaseLost, reason.into()));
    }

    let (ttl, origin) = match choices.ttl {
        Length::Unset => (DEFAULT_TTL, " by default"),
        Length::Literal(ttl) => (ttl, ""),
        Length::Expression => return Ok(()),
    };
    if matches!(choices.vote, Length::Literal(vote) if vote >= ttl / 2) {
        let reason = format!(
            "`vote` must be below half of `ttl`, which is {ttl:?}{origin}: \
             shorten `vote` or raise `ttl`"
        );
        return Err((Name::Vote, reason));
    }
    if matches!(choices.retry_for, Length::Literal(retry_for) if retry_for > ttl)
        && choices.once_per == Length::Unset
    {
        let reason = format!(
            "`retry_for` is above `ttl`, which is {ttl:?}{origin}: \
             shorten `retry_for`, raise `ttl` or add `once_per`"
        );
        return Err((Name::RetryFor, reason));
    }
    Ok(())
}
