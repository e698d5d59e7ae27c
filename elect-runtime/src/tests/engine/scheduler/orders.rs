//! What an idle node asks of the store, and how it hears of orders.

use std::convert::identity;

use futures_util::future::join_all;
use tokio::time::sleep;

use super::super::wire::{SECOND, Wire};
use super::fleet::{Fleet, MINUTE, TICK, TTL, tenants};
use crate::Elector;

/// Gives orders as an earlier release does.
fn operator_with_no_bell(fleet: &Fleet) -> Elector {
    let wire = Wire::to(&fleet.store);
    wire.with(|state| state.loses_rings = true);
    wire.node("old")
}

#[tokio::test(start_paused = true)]
async fn idle_tenants_cost_one_renewal_in_each_ttl_and_a_trigger_still_runs_within_one() {
    let (fleet, _log) = Fleet::new(tenants(5000), identity);
    fleet.start_nodes(3);
    sleep(TTL * 4).await;
    assert_eq!(
        fleet.requests_in(TTL * 24).await,
        (3 * (24 + 4), 3 * 24),
        "every sixth visits an entry"
    );

    fleet.wire.node("operator").trigger("sync:4321").await.unwrap();
    sleep(TTL).await;
    assert_eq!(Vec::from_iter(fleet.tally(|run| run.key.clone())), [("sync:4321".into(), 1)]);
}

#[tokio::test(start_paused = true)]
async fn many_orders_are_all_obeyed_within_ttl() {
    let (fleet, _log) = Fleet::new(tenants(400), identity);
    fleet.start_nodes(2);
    sleep(TTL * 3 / 2).await;
    let operators = ["one", "other"].map(|name| fleet.wire.node(name));
    let trigger = async |id: usize| operators[id % 2].trigger(&format!("sync:{id}")).await.unwrap();
    join_all((0..300).map(trigger)).await;
    sleep(TTL).await;
    assert_eq!((fleet.runs().len(), fleet.log.count("were not told")), (300, 0));
}

#[tokio::test(start_paused = true)]
async fn an_order_that_rings_no_bell_is_obeyed_within_six_ttl_for_each_entry() {
    let (fleet, _log) = Fleet::new(tenants(8), identity);
    fleet.start_nodes(1);
    sleep(TTL / 2).await;
    let operator = operator_with_no_bell(&fleet);
    for id in 0..8 {
        operator.trigger(&format!("sync:{id}")).await.unwrap();
    }
    assert_eq!(fleet.log.count("schedulers were not told"), 8);
    sleep(TTL * 6 * 8).await;
    assert_eq!(fleet.counts(|run| run.key.clone()), [1; 8]);
}

#[tokio::test(start_paused = true)]
async fn paused_entries_sleep_and_a_resume_that_rings_no_bell_costs_no_tick() {
    let (fleet, _log) = Fleet::new(tenants(200), identity);
    fleet.start_nodes(1);
    sleep(TTL / 2).await;
    let (operator, keys) = (fleet.wire.node("operator"), (0..200).map(|id| format!("sync:{id}")));
    for key in keys.clone() {
        operator.pause(&key).await.unwrap();
    }
    fleet.until(MINUTE + TTL / 2).await;
    assert_eq!(fleet.requests_in(TTL * 12).await, (12 + 2, 12));

    let operator = operator_with_no_bell(&fleet);
    for key in keys {
        operator.resume(&key).await.unwrap();
    }
    fleet.until(TICK + SECOND).await;
    fleet.assert_each_finished_once(200);
}

#[tokio::test(start_paused = true)]
async fn the_bell_is_no_job() {
    let (fleet, _log) = Fleet::new(tenants(1), identity);
    let (node, _) = fleet.start("a");
    sleep(SECOND).await;
    node.pause("sync:0").await.unwrap();
    let jobs = node.list().await.unwrap();
    assert_eq!(jobs.iter().map(crate::Status::key).collect::<Vec<_>>(), ["sync:0"]);
}
