//! Counting ticks gives what finding each of them gives.

use fastrand::Rng;

use crate::{HOUR, SECOND, ZONES, at, calendar, local};

#[test]
fn a_count_agrees_with_a_search_across_changes_of_the_clocks() {
    let expressions = [
        "30 2 * * *",
        "0 0,3 * * *",
        "0,30 2,3 * * *",
        "30 23 * * SAT",
        "0 0-23 * * *",
        "*/20 * * * SUN",
        "10,50 5-7 1-3 * * *",
        "0 2 L * *",
        "*/5 2 * * *",
    ];
    let mut rng = Rng::with_seed(1);
    for _ in 0..1500 {
        let (expression, zone) = (rng.choice(expressions).unwrap(), rng.choice(ZONES).unwrap());
        let calendar = calendar(expression, zone);
        let start = local(at("2025-01-01T00:00Z"), zone);
        let change = start.time_zone().following(start.timestamp()).nth(rng.usize(..2));
        let change = change.map_or(start.timestamp(), |change| change.timestamp());
        let change = u64::try_from(change.as_microsecond()).unwrap();
        let [first, end] = [(); 2].map(|()| {
            let (reach, nudge) =
                (rng.choice([2, 30]).unwrap(), rng.choice([0, 0, 1, SECOND]).unwrap());
            change - reach * HOUR + rng.u64(..reach * 12) * HOUR / 6 + nudge
        });

        let found = std::iter::successors(calendar.next(first - 1), |&tick| calendar.next(tick));
        let found = found.take_while(|&tick| tick < end).count() as u64;
        assert_eq!(calendar.count(first, end), found, "{calendar:?} from {first} to {end}");
    }
}

#[test]
fn years_are_counted_exactly_and_centuries_are_estimated() {
    let (start, later) = (at("2025-01-01T00:00Z"), at("2034-01-01T00:00Z"));
    let seconds = calendar("* * * * * *", "Europe/Berlin");
    assert_eq!(seconds.count(start, later), (later - start) / SECOND);
    assert_eq!(calendar("30 2 * * *", "Europe/Berlin").count(start, later), 9 * 365 + 2);
    assert_eq!(seconds.count(0, u64::MAX), at("5000-01-01T00:00Z") / SECOND);
    assert_eq!(seconds.count(u64::MAX, u64::MAX), 0);
}
