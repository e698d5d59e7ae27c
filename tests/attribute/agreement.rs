//! The macro and `Job` accept the same keys and the same options.

#[path = "../../elect-macros/src/key.rs"]
mod key;
#[path = "../../elect-macros/src/name.rs"]
#[expect(dead_code, reason = "only the durations' names are needed")]
mod name;
#[path = "../../elect-macros/src/rules.rs"]
mod rules;

use std::fmt::Display;
use std::time::Duration;

use elect_runtime::{Elector, Error, Job, MemoryStore, OnLeaseLost};
use fastrand::Rng;
use tokio::time::timeout;

use self::name::Name;
use self::rules::{Choices, Length};

const ROUNDS: usize = 4000;

async fn runtime_accepts(job: &Job) -> bool {
    // Keeps thousands of refusals off stderr.
    crate::log::collect();
    let elector = Elector::builder().store(MemoryStore::new()).build().unwrap();
    // A refusal comes at once, whereas a vote may take days.
    let answer = timeout(Duration::ZERO, elector.run(job, async {})).await;
    !matches!(answer, Ok(Err(Error::InvalidJob { .. })))
}

fn assert_both_outcomes(accepted: usize) {
    assert!((ROUNDS / 10..ROUNDS * 9 / 10).contains(&accepted), "{accepted} accepted");
}

fn random_key(rng: &mut Rng) -> String {
    let common = ["a", ":", ":", "{a}", "{b.c.0}", "{_é}", "-", "日", "%"];
    let odd = ["{", "}", "{}", "{a.}", "{a:?}", "{a-b}", ".", " ", "\u{a0}", "\u{7f}", "\u{200b}"];
    let mut key = String::new();
    for _ in 0..rng.usize(..7) {
        match rng.u8(..12) {
            0 => key.push(rng.char(..)),
            1 | 2 => key.push_str(rng.choice(odd).unwrap()),
            _ => key.push_str(rng.choice(common).unwrap()),
        }
    }
    if rng.u8(..5) == 0 {
        key += &"x".repeat(rng.usize(199..=201) - key.len());
    }
    key
}

#[tokio::test(start_paused = true)]
async fn on_keys() {
    let mut rng = Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..ROUNDS {
        let template: &str = random_key(&mut rng).leak();
        let at_compile_time = key::placeholders(template);
        let values = vec![&1 as &dyn Display; template.matches('{').count()];
        let at_run_time = runtime_accepts(&Job::from_template(template, &values)).await;
        assert_eq!(at_compile_time.is_ok(), at_run_time, "{template:?}: {at_compile_time:?}");

        let is_literal = at_compile_time.is_ok_and(|paths| paths.is_empty());
        assert_eq!(is_literal, runtime_accepts(&Job::new(template)).await, "{template:?}");
        accepted += usize::from(at_run_time);
    }
    assert_both_outcomes(accepted);
}

/// Unset, or at or next to a limit of some rule.
fn random_duration(rng: &mut Rng) -> Option<Duration> {
    const DAY: u64 = 86_400_000;
    let limits = [1, 50, 100, 5000, 10_000, 15 * DAY, 30 * DAY, 366 * DAY];
    let limit = Duration::from_millis(rng.choice(limits)?);
    let step = Duration::from_nanos(rng.choice([1, 1000, 1_000_000])?);
    match rng.u8(..8) {
        0 => limit.checked_sub(step),
        1 => limit.checked_add(step),
        2 | 3 => Some(limit),
        _ => None,
    }
}

#[tokio::test(start_paused = true)]
async fn on_ranges_and_pairs() {
    let mut rng = Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..ROUNDS {
        let mut job = Job::new("agreement");
        let mut in_range = true;
        let mut length = |name, set: fn(Job, Duration) -> Job| {
            random_duration(&mut rng).map_or(Length::Unset, |duration| {
                job = set(job.clone(), duration);
                in_range &= rules::check_range(name, duration).is_ok();
                Length::Literal(duration)
            })
        };
        length(Name::Timeout, Job::timeout);
        let choices = Choices {
            ttl: length(Name::Ttl, Job::ttl),
            once_per: length(Name::OncePer, Job::once_per),
            retry_for: length(Name::RetryFor, Job::retry_for),
            vote: length(Name::Vote, Job::vote),
            sticky: rng.u8(..4) == 0,
            takeover: rng.u8(..3) == 0,
            finish_on_lease_lost: rng.u8(..3) == 0,
        };
        if choices.sticky {
            job = job.sticky();
        }
        if choices.takeover {
            job = job.takeover();
        }
        if choices.finish_on_lease_lost {
            job = job.on_lease_lost(OnLeaseLost::Finish);
        }

        let at_compile_time = in_range && rules::check_pairs(&choices).is_ok();
        assert_eq!(at_compile_time, runtime_accepts(&job).await, "{job:?}");
        accepted += usize::from(at_compile_time);
    }
    assert_both_outcomes(accepted);
}

#[test]
fn a_pair_with_an_expression_is_left_to_run_time() {
    let long = Length::Literal(Duration::from_secs(100));
    let open_cases = [
        Choices { ttl: Length::Expression, vote: long, retry_for: long, ..Choices::default() },
        Choices { vote: Length::Expression, retry_for: Length::Expression, ..Choices::default() },
        Choices { once_per: Length::Expression, retry_for: long, ..Choices::default() },
    ];
    for choices in open_cases {
        assert_eq!(rules::check_pairs(&choices), Ok(()), "{choices:?}");
    }
}
