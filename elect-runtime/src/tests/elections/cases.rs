//! A deadline is either minutes away, or waited out on the store's own clock.

use std::sync::Arc;
use std::time::Duration;

use super::driver::{BRIEF, Claim, Key, LONG, MILLISECOND, MINUTE, claim};
use crate::client::request::Lifetime;
use crate::record::Record;
use crate::record::win::{Reason, Win};
use crate::rules::claim::{Caller, Verdict};
use crate::rules::holder::Renewal;
use crate::rules::orders;
use crate::store::Swapped;
use crate::{Ending, SkipReason, Store};

async fn a_run_excludes_every_call_and_a_term_excludes_other_nodes(key: Key) {
    let first = key.win(claim("a", 1, LONG)).await;
    assert_eq!(key.lose(claim("a", 2, LONG)).await, SkipReason::Running);
    assert_eq!(key.lose(claim("b", 1, LONG)).await, SkipReason::Running);
    key.release(&first, Ending::Finished).await;
    assert_eq!(key.lose(claim("b", 2, LONG)).await, SkipReason::TermOpen);

    let second = key.finish(claim("a", 3, BRIEF)).await;
    assert!(second.fence > first.fence && first.fence >= first.at);
    assert_eq!(
        second.term_closes(),
        first.term_closes(),
        "a smaller ttl does not shorten the term"
    );
}

async fn a_renewed_lease_outlasts_the_term(key: Key) {
    let win = key.win(claim("a", 1, BRIEF)).await;
    assert_eq!(key.renew(&win, LONG).await, Renewal::Granted);
    key.wait_past(win.term_closes()).await;
    assert_eq!(key.lose(claim("b", 1, LONG)).await, SkipReason::Running);
    key.release(&win, Ending::Finished).await;
    key.win(claim("b", 2, LONG)).await;
}

async fn a_stale_holder_touches_nothing(key: Key) {
    let stale = key.win(claim("a", 1, BRIEF)).await;
    key.wait_past(stale.until).await;
    let successor = key.win(claim("b", 1, LONG)).await;
    let before = key.record().await;
    let impostor = Win { node: stale.node.clone(), ..successor };
    for win in [stale, impostor] {
        assert_eq!(key.renew(&win, BRIEF).await, Renewal::Replaced);
        assert!(!key.release(&win, Ending::Finished).await);
        assert!(!key.undo(&win.node, 1).await);
    }
    // An undo always writes, so that no late swap of its call can follow.
    assert_eq!(Record { written: before.written, ..key.record().await }, before);
}

async fn a_resent_claim_has_the_same_fence_until_its_run_has_ended(key: Key) {
    let first = key.win(claim("a", 1, LONG)).await;
    key.wait_past(first.at).await;
    let resent = key.win(claim("a", 1, LONG)).await;
    assert_eq!((resent.fence, resent.term_closes()), (first.fence, first.term_closes()));
    assert!(resent.until > first.until);
    key.release(&first, Ending::Finished).await;
    assert_eq!(key.lose(claim("a", 1, LONG)).await, SkipReason::Running);
    assert_eq!(key.renew(&first, LONG).await, Renewal::Replaced);
}

async fn a_call_is_judged_at_its_start(key: Key) {
    let win = key.finish(claim("a", 1, BRIEF)).await;
    key.wait_past(win.term_closes()).await;
    key.lose(Claim { age: LONG, ..claim("b", 1, LONG) }).await;
    key.lose(Claim { age: LONG, ..claim("a", 2, LONG) }).await;
    let slow = Claim { sent: Some(win.at), ..claim("b", 2, LONG) };
    assert_eq!(key.lose(slow).await, SkipReason::TermOpen);
}

async fn a_late_claim_is_ignored(key: Key) {
    let mut record = Record::default();
    let long_ago = key.read().await.1 - MINUTE;
    assert!(matches!(claim("a", 1, LONG).decide(&mut record, long_ago), Verdict::Won { .. }));
    assert!(matches!(key.create(&record, long_ago + BRIEF).await, Swapped::Late(_)));
    assert!(key.record().await.is_blank());
}

async fn an_undo_that_comes_first_makes_the_claim_fail(key: Key) {
    let (mut record, now) = key.read().await;
    let slow = claim("a", 1, LONG);
    assert!(matches!(slow.decide(&mut record, now), Verdict::Won { .. }));
    assert!(!key.undo(&slow.node, 1).await);
    assert!(matches!(key.create(&record, now + LONG).await, Swapped::Conflict(_)));
    assert!(key.record().await.is_blank());
}

async fn undo_restores_term_and_due_but_not_the_fence(key: Key) {
    let first = key.finish(Claim { period: BRIEF, ..claim("a", 1, BRIEF) }).await;
    let before = key.record().await;
    key.wait_past(first.term_closes().max(before.period().unwrap().due)).await;
    let unheard = key.win(Claim { period: BRIEF, ..claim("b", 1, LONG) }).await;
    assert!(key.undo(&unheard.node, 1).await);
    assert_eq!(key.renew(&unheard, LONG).await, Renewal::Replaced, "a late confirmation");
    let after = key.record().await;
    assert!(after.win == before.win && after.plan == before.plan && after.fence >= unheard.fence);
    key.win(claim("c", 1, LONG)).await;
}

async fn once_per_binds_the_node_in_office(key: Key) {
    let win = key.win(Claim { period: LONG, ..claim("a", 1, BRIEF) }).await;
    key.release(&win, Ending::Failed).await;
    key.wait_past(win.term_closes()).await;
    assert_eq!(key.lose(Claim { period: LONG, ..claim("a", 2, BRIEF) }).await, SkipReason::NotDue);
    key.win(Claim { period: BRIEF, ..claim("b", 1, BRIEF) }).await;
}

async fn sticky_waits_for_the_last_winner_for_one_ttl(key: Key) {
    let sticky = |node, ttl| Claim { sticky: true, ..claim(node, 1, ttl) };
    let win = key.finish(sticky("a", BRIEF)).await;
    key.wait_past(key.read().await.1.max(win.term_closes()) + BRIEF).await;
    assert!(key.waits(sticky("b", LONG)).await);
    key.win(Claim { age: BRIEF, ..sticky("b", BRIEF) }).await;
}

async fn the_first_of_the_highest_ballots_leads(key: Key) {
    for (node, ballot) in [("a", 5), ("b", 9), ("c", 9), ("d", 1), ("a", 5)] {
        let vote = Some((MINUTE, ballot));
        assert!(key.waits(Claim { vote, ..claim(node, 1, LONG) }).await);
    }
    assert_eq!(key.record().await.vote.unwrap().leader, "b:1");
}

async fn a_vote_is_closed_to_late_ballots_and_outlives_its_leader(key: Key) {
    let voter =
        |node, window, ballot| Claim { vote: Some((window, ballot)), ..claim(node, 1, LONG) };
    assert!(key.waits(voter("a", BRIEF, 1)).await);
    key.wait_past(key.record().await.vote.unwrap().closes + BRIEF).await;
    assert!(key.waits(voter("b", MINUTE, 9)).await);
    assert_eq!(key.record().await.vote.unwrap().leader, "a:1");
    key.win(voter("c", BRIEF, 0)).await;
    key.lose(voter("a", BRIEF, 1)).await;
}

async fn an_unfinished_run_is_handed_over_once(key: Key) {
    let caller =
        |node, watching| Claim { takeover: true, period: LONG, watching, ..claim(node, 1, LONG) };
    let first = key.win(caller("a", 0)).await;
    assert!(
        matches!(key.ask(caller("b", 0)).await, Verdict::Lost { unfinished, .. } if unfinished == Some(first.fence))
    );
    assert!(key.waits(caller("b", first.fence)).await);

    key.release(&first, Ending::Cancelled).await;
    let period = key.record().await.period();
    let heir = key.win(caller("b", first.fence)).await;
    assert_eq!((heir.reason, key.record().await.period()), (Reason::Takeover, period));
    key.release(&heir, Ending::Cancelled).await;
    key.lose(caller("c", first.fence)).await;
    assert!(matches!(key.ask(caller("d", 0)).await, Verdict::Lost { unfinished: None, .. }));
}

async fn a_finished_run_is_not_handed_over(key: Key) {
    for (call, ending) in
        (1..).zip([Ending::Finished, Ending::Failed, Ending::Panicked, Ending::TimedOut])
    {
        let win = key.win(Claim { takeover: true, ..claim("a", call, LONG) }).await;
        key.release(&win, ending).await;
        key.lose(Claim { watching: win.fence, ..claim("b", call, LONG) }).await;
    }
}

async fn a_renewal_restores_a_forgotten_run(key: Key) {
    let win = key.win(Claim { period: LONG, ..claim("a", 1, LONG) }).await;
    let key = key.forgotten();
    assert_eq!(key.renew(&win, LONG).await, Renewal::Granted);
    let record = key.record().await;
    assert_eq!(
        (record.fence, record.win.map(|restored| Win { until: win.until, ..restored })),
        (win.fence, Some(win))
    );
    assert_eq!(key.lose(claim("b", 1, LONG)).await, SkipReason::Running);
}

async fn a_lower_fence_than_remembered_starts_one_hold(key: Key) {
    let ahead_of_the_clock = key.read().await.1 + LONG;
    let witness = Claim { seen_fence: ahead_of_the_clock, ..claim("a", 1, BRIEF) };
    assert!(key.waits(witness.clone()).await);
    key.wait_past(key.record().await.hold.unwrap()).await;
    assert_eq!(key.win(witness).await.fence, ahead_of_the_clock + 1);

    let key = key.forgotten();
    assert!(key.waits(Claim { hold_if_missing: true, ..claim("a", 1, LONG) }).await);
    assert!(key.waits(claim("newcomer", 1, LONG)).await);
}

async fn a_revoked_run_keeps_rivals_out_but_cannot_renew(key: Key) {
    let win = key.win(claim("a", 1, LONG)).await;
    assert!(key.update(|record, now| orders::revoke(record, win.fence, now)).await);
    assert_eq!(key.renew(&win, LONG).await, Renewal::Revoked);
    assert_eq!(key.lose(claim("a", 1, LONG)).await, SkipReason::Running);
    assert_eq!(key.lose(claim("b", 1, LONG)).await, SkipReason::Running);
    assert!(key.release(&win, Ending::LeaseLost).await);
}

async fn a_term_without_a_run_is_shared_by_a_nodes_calls(key: Key) {
    let term = |node, call| Claim { caller: Caller::Term, ..claim(node, call, LONG) };
    key.win(term("a", 2)).await;
    key.win(term("a", 1)).await;
    assert_eq!(key.lose(term("b", 1)).await, SkipReason::TermOpen);
}

async fn history_is_bounded_and_keeps_the_last_success(key: Key) {
    let success = key.finish(claim("a", 1, LONG)).await;
    for call in 2..30 {
        key.release(&key.win(claim("a", call, LONG)).await, Ending::Failed).await;
    }
    let record = key.record().await;
    assert!(record.past.iter().map(|win| win.call).eq((9..29).rev()));
    assert_eq!(record.success.unwrap().fence, success.fence);
}

async fn a_run_time_key_expires_but_not_before_it_is_due(mut key: Key) {
    key.lifetime = Lifetime::Retention(Duration::from_millis(1));
    let expiring = key.forgotten();
    key.win(Claim { period: LONG, ..claim("a", 1, BRIEF) }).await;
    let last = expiring.win(claim("a", 2, BRIEF)).await;
    key.wait_past(last.term_closes() + 1000 * MILLISECOND).await;
    assert!(expiring.record().await.is_blank());
    assert!(!key.record().await.is_blank());
}

async fn a_longer_period_keeps_the_record_until_it_is_due(mut key: Key) {
    key.lifetime = Lifetime::Retention(Duration::from_millis(1));
    let win = key.finish(Claim { period: BRIEF, ..claim("a", 1, 2000 * MILLISECOND) }).await;
    assert_eq!(key.lose(Claim { period: LONG, ..claim("a", 2, BRIEF) }).await, SkipReason::NotDue);
    key.wait_past(win.term_closes() + 200 * MILLISECOND).await;
    assert_eq!(key.lose(Claim { period: LONG, ..claim("a", 3, BRIEF) }).await, SkipReason::NotDue);
}

pub fn pass_on(store: impl Store) {
    let store = Arc::new(store);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    macro_rules! run {
        ($($case:ident,)+) => { $(runtime.block_on($case(Key::new(store.clone(), stringify!($case))));)+ };
    }
    run! {
        a_run_excludes_every_call_and_a_term_excludes_other_nodes,
        a_renewed_lease_outlasts_the_term,
        a_stale_holder_touches_nothing,
        a_resent_claim_has_the_same_fence_until_its_run_has_ended,
        a_call_is_judged_at_its_start,
        a_late_claim_is_ignored,
        undo_restores_term_and_due_but_not_the_fence,
        once_per_binds_the_node_in_office,
        sticky_waits_for_the_last_winner_for_one_ttl,
        the_first_of_the_highest_ballots_leads,
        a_vote_is_closed_to_late_ballots_and_outlives_its_leader,
        an_unfinished_run_is_handed_over_once,
        a_finished_run_is_not_handed_over,
        a_renewal_restores_a_forgotten_run,
        a_lower_fence_than_remembered_starts_one_hold,
        a_revoked_run_keeps_rivals_out_but_cannot_renew,
        a_term_without_a_run_is_shared_by_a_nodes_calls,
        history_is_bounded_and_keeps_the_last_success,
        a_run_time_key_expires_but_not_before_it_is_due,
        a_longer_period_keeps_the_record_until_it_is_due,
        an_undo_that_comes_first_makes_the_claim_fail,
    }
}
