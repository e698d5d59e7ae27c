//! The rules about time. They wait on the store's own clock, so a slow store passes too.

use super::trial::{HOUR, SECOND, Trial, TrialSwap, Tried, ensure, same};
use crate::store::{Expiry, Snapshot, Store, Swapped};

const KEY: &str = "job";
const YEAR: u64 = 8766 * HOUR;
/// A store may round an expiry, or read its clock a moment before the record.
const SLACK: u64 = SECOND / 5;

pub(super) async fn clock(trial: &Trial<impl Store>) -> Tried {
    let before = trial.load(KEY).await?.now;
    ensure!((30 * YEAR..300 * YEAR).contains(&before), "it reads {before}");
    trial.wait_past(KEY, before + SECOND / 20).await?;
    let write = trial.put(KEY, |write| write).await?.now;
    let after = trial.load(KEY).await?.now;
    ensure!(before < write && write <= after, "it read {before}, then {write}, then {after}");
    Ok(())
}

pub(super) async fn deadline(trial: &Trial<impl Store>) -> Tried {
    // First with no record, then with one.
    for _ in 0..2 {
        let seen = trial.load(KEY).await?;
        let write = TrialSwap { deadline: seen.now + SECOND / 20, ..TrialSwap::over(&seen) };
        trial.wait_past(KEY, write.deadline).await?;
        match trial.swap(KEY, &write).await? {
            Swapped::Late(state) => same(&state, &seen)?,
            other => return Err(format!("a late swap gave {other:?}")),
        }
        trial.expect(KEY, &seen).await?;
        trial.write(KEY, &seen, |write| TrialSwap { deadline: u64::MAX, ..write }).await?;
    }
    Ok(())
}

pub(super) async fn expiry(trial: &Trial<impl Store>) -> Tried {
    let now = trial.load(KEY).await?.now;
    let fill = |write: TrialSwap| write.setting("state", "running").setting("past:0", "old");
    let lasting = trial.put(KEY, |write| fill(write).expiring(Expiry::At(now + HOUR))).await?;
    trial.expect(KEY, &lasting).await?;

    for end in [now + SECOND / 4, now - HOUR] {
        let last = trial.put(KEY, |write| fill(write).expiring(Expiry::At(end))).await?;
        trial.wait_past(KEY, end + SLACK).await?;
        let missing = Snapshot::missing(last.now);
        trial.expect(KEY, &missing).await?;
        ensure!(trial.list("").await?.is_empty(), "it is still listed");
        match trial.swap(KEY, &TrialSwap::over(&last)).await? {
            Swapped::Conflict(state) => same(&state, &missing)?,
            other => return Err(format!("a swap of its last version gave {other:?}")),
        }
        let successor = trial.write(KEY, &missing, |write| write).await?;
        trial.expect(KEY, &successor).await?;
    }
    Ok(())
}

pub(super) async fn changed_expiry(trial: &Trial<impl Store>) -> Tried {
    let later = Expiry::At(trial.load(KEY).await?.now + HOUR);
    let mut cases = Vec::new();
    for (key, change, lasts) in
        [("kept", Expiry::Unchanged, false), ("never", Expiry::Never, true), ("later", later, true)]
    {
        cases.push((key, change, lasts, change_before_expiry(trial, key, change).await?));
    }
    trial.put(KEY, |write| write).await?;
    let endless = trial.put(KEY, |write| write.expiring(Expiry::Unchanged)).await?;

    for (key, change, lasts, first_end) in cases {
        trial.wait_past(key, first_end + SLACK).await?;
        let exists = trial.load(key).await?.version.is_some();
        let state = if exists { "outlived" } else { "did not outlive" };
        ensure!(exists == lasts, "after {change:?}, the record {state} its earlier expiry");
    }
    trial.expect(KEY, &endless).await
}

/// Writes a short-lived record, changes its expiry in time, and gives the first expiry.
async fn change_before_expiry(trial: &Trial<impl Store>, key: &str, change: Expiry) -> Tried<u64> {
    for life in [SECOND / 2, 4 * SECOND, 30 * SECOND] {
        let end = trial.load(key).await?.now + life;
        let brief = trial.put(key, |write| write.expiring(Expiry::At(end))).await?;
        let answer = trial.swap(key, &TrialSwap::over(&brief).expiring(change)).await?;
        if let Swapped::Written { .. } = answer {
            return Ok(end);
        }
    }
    Err("a record with 30s to live could not be swapped".into())
}
