//! Timers that are not aligned settle on one run in each period, and leave no two periods out.

use super::super::plan::TICKS;
use super::super::time::micros;
use super::Check;
use super::model::{Model, Try};

/// Each node has shown its rhythm by then.
const SETTLED: u32 = 3;

pub fn check(Model { plan, tries, .. }: &Model<'_>) -> Check {
    if !plan.is_unaligned || !plan.is_faultless() || plan.handing_over > 0 {
        return Ok(());
    }
    let (period, ttl) = (micros(plan.period), micros(plan.spec.ttl));
    let is_settled =
        |it: &Try<'_>| it.call.timer.is_some_and(|tick| (SETTLED..TICKS).contains(&tick));
    // Calls just after a whole minute are taken for those of one calendar.
    let is_on_the_minute = |it: &Try<'_>| (it.call.began + ttl / 100) % 60_000_000 < 5_200_000;
    for pair in tries.windows(2).filter(|pair| pair.iter().all(is_settled)) {
        let (gap, fence) = (pair[1].call.began.saturating_sub(pair[0].call.began), pair[1].fence);
        require!(gap <= 2 * period + ttl / 10, "{fence} came {gap} µs after the run before");
        require!(
            gap + ttl * 11 / 10 >= period || pair.iter().all(is_on_the_minute),
            "{fence} came only {gap} µs after the run before"
        );
    }
    Ok(())
}
