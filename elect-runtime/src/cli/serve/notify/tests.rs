use super::rule::{Delivery, Errand, Survey, step};
use crate::record::news::{Bulletin, HealthChange, News};
use crate::record::time::SECOND;

/// A step at second `now`, with a reading from second `read`.
fn step_at(
    news: &mut News,
    [read, now]: [u64; 2],
    faults: &[(&str, String)],
    delivery: Option<Delivery>,
) -> Option<Errand> {
    let describe = |key: &str| HealthChange {
        key: Some(key.into()),
        health: faults.iter().find(|it| it.0 == key).map_or("ok", |it| &it.1).into(),
        diagnosis: String::new(),
    };
    let survey = Survey { during: read * SECOND..read * SECOND + 1, faults, describe: &describe };
    step(news, &survey, delivery, now * SECOND + 1)
}

fn with(health: &str) -> Vec<(&'static str, String)> {
    (health != "ok").then(|| ("bill", health.to_owned())).into_iter().collect()
}

/// Two servers take turns for an hour. Gives each message that arrived, with its second.
fn hour<'a>(
    faults: impl Fn(u64) -> Vec<(&'a str, String)>,
    is_receiver_up: impl Fn(u64) -> bool,
) -> Vec<(u64, Bulletin)> {
    let (mut news, mut deliveries, mut arrived) = (News::default(), [None; 2], Vec::new());
    for (second, server) in (0..3600).zip([0, 1].into_iter().cycle()) {
        let errand = step_at(&mut news, [second; 2], &faults(second), deliveries[server].take());
        if let Some(Errand { bulletin, ticket }) = errand {
            let retry_in = (!is_receiver_up(second)).then_some(60 * SECOND);
            deliveries[server] = Some(Delivery { ticket, retry_in });
            arrived.extend(retry_in.is_none().then_some((second, bulletin)));
        }
    }
    assert!(news.jobs.is_empty(), "a job that has long been well takes no room");
    arrived
}

fn told(messages: &[(u64, Bulletin)]) -> Vec<String> {
    let line = |(second, bulletin): &(u64, Bulletin)| {
        bulletin.changes.iter().fold(second.to_string(), |line, it| line + " " + &it.health)
    };
    messages.iter().map(line).collect()
}

#[test]
fn each_change_is_told_once() {
    let health = |second| match second {
        100..800 => with("failing"),
        800..1500 => with("late"),
        _ => with("ok"),
    };
    assert_eq!(told(&hour(health, |_| true)), ["104 failing", "804 late", "1504 ok"]);
}

#[test]
fn tenants_that_fail_over_some_seconds_make_one_message() {
    let keys: Vec<_> = (0..100).map(|number| format!("sync:{number}")).collect();
    let failing = |second: u64| {
        let count = if second < 20 { usize::try_from(second).unwrap() * 10 } else { 0 };
        keys.iter().take(count).map(|key| (key.as_str(), "failing".to_owned())).collect()
    };
    let messages = hour(failing, |_| true);
    let sizes: Vec<_> = messages.iter().map(|(_, it)| (it.changes.len(), it.count)).collect();
    assert_eq!(sizes, [(20, 100); 2]);
}

#[test]
fn a_steady_trickle_of_faults_holds_a_message_back_for_a_minute_at_most() {
    let keys: Vec<_> = (0..200).map(|number| format!("sync:{number}")).collect();
    let failing = |second: u64| {
        let count = if second < 200 { usize::try_from(second).unwrap() } else { 0 };
        keys.iter().take(count).map(|key| (key.as_str(), "failing".to_owned())).collect()
    };
    assert_eq!(hour(failing, |_| true)[0].0, 61);
}

#[test]
fn a_job_that_keeps_changing_is_left_alone_until_it_is_steady() {
    let health = |second| with(if second < 2000 && second % 20 >= 10 { "failing" } else { "ok" });
    let messages = hour(health, |_| true);
    assert_eq!(told(&messages), ["14 failing", "24 ok", "34 failing", "44 ok", "2304 ok"]);
    let has_note = |(_, it): &(u64, Bulletin)| it.changes[0].diagnosis.contains("keeps changing");
    assert_eq!(messages.iter().position(has_note), Some(3));
}

#[test]
fn what_happened_while_the_receiver_was_down_arrives_in_one_message() {
    let health = |second| with(if (10..300).contains(&second) { "failing" } else { "ok" });
    assert_eq!(told(&hour(health, |second| second >= 600)), ["634 failing ok"]);
}

#[test]
fn a_message_whose_sender_died_is_sent_by_another() {
    let (mut news, faults) = (News::default(), with("late"));
    let sends = [1, 5, 34, 35].map(|at| step_at(&mut news, [at; 2], &faults, None).is_some());
    assert_eq!(sends, [false, true, false, true]);
}

#[test]
fn the_late_word_of_a_sender_that_was_replaced_drops_no_news() {
    let mut news = News::default();
    step_at(&mut news, [1; 2], &with("late"), None);
    let Errand { ticket, .. } = step_at(&mut news, [5; 2], &with("late"), None).unwrap();
    step_at(&mut news, [20; 2], &with("failing"), None);
    // This second sender dies, so the first has delivered only `late`.
    step_at(&mut news, [40; 2], &with("failing"), None).unwrap();
    step_at(&mut news, [41; 2], &with("failing"), Some(Delivery { ticket, retry_in: None }));
    let third = step_at(&mut news, [80; 2], &with("failing"), None).unwrap();
    assert_eq!(told(&[(80, third.bulletin)]), ["80 late failing"]);
}

#[test]
fn twenty_changes_are_kept_in_full_however_many_wait_for_the_receiver() {
    let keys: Vec<_> = (0..100).map(|number| format!("sync:{number}")).collect();
    let failing: Vec<_> = keys.iter().map(|key| (key.as_str(), "failing".to_owned())).collect();
    let mut news = News::default();
    step_at(&mut news, [1; 2], &failing, None);
    assert_eq!((news.unsent.changes.len(), news.unsent.count), (20, 100));
    step_at(&mut news, [5; 2], &failing, None).unwrap();
    let Errand { bulletin, .. } = step_at(&mut news, [40; 2], &[], None).unwrap();
    assert_eq!((bulletin.changes.len(), bulletin.count), (20, 200));
}

#[test]
fn an_older_reading_undoes_nothing() {
    let mut news = News::default();
    step_at(&mut news, [10, 10], &with("late"), None);
    step_at(&mut news, [5, 11], &with("ok"), None);
    assert_eq!(step_at(&mut news, [20, 20], &with("late"), None).unwrap().bulletin.count, 1);
}

#[test]
fn a_clock_that_jumps_back_silences_nothing() {
    let mut news = News::default();
    step_at(&mut news, [90_000; 2], &with("late"), None);
    step_at(&mut news, [90_010; 2], &with("late"), None).unwrap();
    assert_eq!(step_at(&mut news, [10; 2], &with("ok"), None).unwrap().bulletin.count, 2);
}

#[test]
fn a_clock_that_jumps_back_after_a_delivery_hides_no_later_change() {
    let mut news = News::default();
    step_at(&mut news, [90_000; 2], &with("late"), None);
    let Errand { ticket, .. } = step_at(&mut news, [90_010; 2], &with("late"), None).unwrap();
    step_at(&mut news, [90_011; 2], &with("late"), Some(Delivery { ticket, retry_in: None }));
    step_at(&mut news, [10; 2], &with("failing"), None);
    let errand = step_at(&mut news, [20; 2], &with("failing"), None).unwrap();
    assert_eq!(told(&[(20, errand.bulletin)]), ["20 failing"]);
}

#[test]
fn a_clock_that_jumps_back_during_a_long_outage_holds_up_no_retry() {
    let mut news = News::default();
    step_at(&mut news, [10; 2], &with("late"), None);
    step_at(&mut news, [90_000; 2], &with("late"), None).unwrap();
    let errand = step_at(&mut news, [100; 2], &with("late"), None).unwrap();
    assert_eq!(told(&[(100, errand.bulletin)]), ["100 late"]);
}
