//! Large fleets: who asks about what, and what that costs the store.

use std::convert::identity;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::super::wire::{HOUR, SECOND, Wire};
use super::fleet::{Fleet, MINUTE, TICK, TTL, Tenant, many, tenants, tenants_that_take};
use crate::store::{Expiry, Fields, Store, Swap};
use crate::{Cause, Elector, Error, Health, Job};

fn before_tick(span: Duration) -> Duration {
    TICK.saturating_sub(span)
}

async fn requests(fleet: &Fleet, length: Duration) -> usize {
    let (loads, swaps) = fleet.requests_in(length).await;
    loads + swaps
}

/// Nodes that can be cut off one by one.
fn start_apart(fleet: &Fleet, count: usize) -> Vec<(Wire, JoinHandle<Result<(), Error>>)> {
    let start = |number| {
        let wire = Wire::to(&fleet.store);
        wire.with(|state| state.one_way = Duration::from_millis(1));
        (wire.clone(), tokio::spawn(fleet.scheduler(&wire.node(&format!("n{number}"))).run()))
    };
    (0..count).map(start).collect()
}

fn kill((wire, task): &(Wire, JoinHandle<Result<(), Error>>)) {
    wire.with(|state| state.down = Some(Cause::Unreachable));
    task.abort();
}

fn latest_start(fleet: &Fleet) -> Duration {
    fleet.runs().iter().map(|run| run.started).max().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_tick_costs_a_hundred_nodes_what_it_costs_three() {
    let count = many(150);
    // In one `ttl`, three nodes can read or run 20,000 tenants.
    let turns = 1 + count / 20_000;
    let (length, mut costs) = (TTL * u32::try_from(turns).unwrap(), Vec::new());
    for nodes in [3, 30, 100] {
        let (fleet, _log) = Fleet::new(tenants(count), identity);
        fleet.until(before_tick(4 * TTL + length)).await;
        let wires = start_apart(&fleet, nodes);
        let sum = || {
            wires
                .iter()
                .map(|(wire, _)| wire.with(|it| (it.requests, it.swaps)))
                .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
        };
        fleet.until(before_tick(2 * TTL)).await;
        let before = sum();
        fleet.until(before_tick(TTL)).await;
        let (idle, swaps) = (sum().0 - before.0, sum().1 - before.1);
        assert!(swaps <= nodes + nodes / 20, "{swaps} tries for {nodes} renewals");

        let before = sum().0;
        fleet.until(TICK + length).await;
        fleet.assert_each_finished_once(count);
        costs.push(sum().0 - before - (1 + turns) * idle);
        wires.iter().for_each(kill);
    }
    println!("requests for a tick of {count} tenants on 3, 30 and 100 nodes: {costs:?}");
    assert!(costs.iter().all(|cost| *cost <= costs[0] * 5 / 4), "{costs:?}");
}

#[tokio::test(start_paused = true)]
async fn long_runs_cost_thirty_nodes_what_they_cost_three_and_the_idle_load() {
    let mut costs = Vec::new();
    for nodes in [3, 30] {
        let (fleet, _log) = Fleet::new(tenants_that_take(HOUR, 100), identity);
        fleet.until(before_tick(MINUTE)).await;
        for number in 0..nodes {
            tokio::spawn(
                fleet.scheduler(&fleet.wire.node(&format!("n{number}"))).concurrency(100).run(),
            );
        }
        fleet.until(TICK + TTL).await;
        costs.push(requests(&fleet, 3 * TTL).await - nodes * 6);
    }
    assert!(costs[1] <= costs[0] * 21 / 20, "{costs:?}");
}

#[tokio::test(start_paused = true)]
async fn only_the_tenants_that_are_paused_are_read_again() {
    let (fleet, _log) = Fleet::new(tenants(1000), identity);
    fleet.start_nodes(3);
    sleep(4 * TTL).await;
    let operator = Wire::to(&fleet.store).node("operator");
    join_all((0..150).map(async |id| operator.pause(&format!("sync:{id}")).await.unwrap())).await;
    let (loads, _) = fleet.requests_in(2 * TTL).await;
    assert!((300..=310).contains(&loads), "{loads}");
}

#[tokio::test(start_paused = true)]
async fn a_changed_list_costs_no_new_reading_of_the_tenants_that_stay() {
    let (fleet, _log) = Fleet::new(tenants(500), identity);
    for number in 0..10 {
        fleet.start(&format!("n{number}"));
        sleep(6 * SECOND).await;
    }
    fleet.until(TICK + MINUTE).await;
    fleet.change_list(|list| list.push(Tenant { id: 500, cron: "* * * * *", ..list[0].clone() }));
    assert!(requests(&fleet, 3 * MINUTE).await < 500);
    assert_eq!(fleet.starts_of("sync:500"), [TICK + MINUTE, TICK + 2 * MINUTE, TICK + 3 * MINUTE]);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_and_a_tick_go_before_the_reading_of_a_list() {
    let (fleet, _log) = Fleet::new(tenants(2), identity);
    fleet.wire.with(|state| state.one_way = Duration::from_millis(100));
    let (node, _) = fleet.start("a");
    fleet.until(before_tick(MINUTE)).await;
    // Reading these takes the node two minutes.
    fleet.change_list(|list| {
        list.extend(tenants(6000).into_iter().skip(2).map(|it| Tenant { cron: "0 9 * * *", ..it }));
    });
    fleet.until(before_tick(2 * TTL)).await;
    node.trigger("sync:0").await.unwrap();
    fleet.until(TICK + 2 * SECOND).await;
    assert!(fleet.starts_of("sync:0")[0] <= before_tick(TTL) + 2 * SECOND);
    assert_eq!(fleet.starts_of("sync:1").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_second_node_starts_what_a_dead_first_has_left_and_the_others_follow_two() {
    for (dead, late) in [(1, TTL / 5), (8, TTL * 5 / 2)] {
        let (fleet, _log) = Fleet::new(tenants(200), identity);
        let nodes = start_apart(&fleet, 10);
        fleet.until(before_tick(SECOND)).await;
        nodes[..dead].iter().for_each(kill);
        sleep(MINUTE).await;
        fleet.assert_each_finished_once(200);
        assert!((TICK + SECOND..TICK + late).contains(&latest_start(&fleet)), "{dead}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_one_node_with_a_free_slot_takes_all_the_work() {
    let stuck = Tenant { cron: "5 0 * * *", work: HOUR, ..tenants(1).remove(0) };
    let stuck = (100..105).map(|id| Tenant { id, ..stuck.clone() });
    let (fleet, _log) = Fleet::new(stuck.chain(tenants(100)).collect(), identity);
    for number in 0..6 {
        tokio::spawn(fleet.scheduler(&fleet.wire.node(&format!("n{number}"))).concurrency(1).run());
    }
    fleet.until(TICK + TTL).await;
    fleet.assert_each_finished_once(100);
    assert_eq!(fleet.runs().len(), 105);
}

#[tokio::test(start_paused = true)]
async fn a_node_whose_function_works_takes_over_from_all_whose_functions_fail() {
    let (fleet, _log) = Fleet::new(tenants(50), identity);
    let sync = async |(fleet, node): (Fleet, Elector), tenant| {
        if fleet.now() > 2 * MINUTE && node.node().name() != "n0" {
            return Err("this node has lost its database");
        }
        Fleet::sync((fleet, node), tenant).await;
        Ok(())
    };
    for number in 0..5 {
        let list = async |(fleet, _): (Fleet, _)| Ok::<_, Error>(fleet.list());
        tokio::spawn(fleet.bare(&fleet.wire.node(&format!("n{number}"))).each(list, sync).run());
    }
    fleet.until(TICK + MINUTE).await;
    fleet.assert_each_finished_once(50);
}

#[tokio::test(start_paused = true)]
async fn one_function_that_makes_another_key_on_each_node_runs_on_each() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let regional = async |(fleet, node): (Fleet, Elector)| {
        let job = Job::from_template("sync:{region}", &[&node.node().name()]).cron("10 0 * * *");
        fleet.call(&node, job, SECOND).await;
    };
    for number in 0..6 {
        tokio::spawn(fleet.bare(&fleet.wire.node(&format!("n{number}"))).job(regional).run());
    }
    fleet.until(TICK + 2 * SECOND).await;
    fleet.assert_each_finished_once(6);
}

#[tokio::test(start_paused = true)]
async fn jobs_behind_runs_that_never_end_are_late_and_name_them() {
    let (fleet, _log) = Fleet::new(tenants_that_take(9 * HOUR, 21), identity);
    fleet.change_list(|list| list[20].cron = "12 0 * * *");
    fleet.start_nodes(2);
    fleet.until(TICK + 8 * MINUTE).await;
    let late = fleet.with_health(Health::Late).await;
    assert!(
        late.len() == 1 && late[0].1.contains("every slot is taken, by runs such as `sync:"),
        "{late:?}"
    );
    assert!(
        fleet
            .wire
            .node("operator")
            .nodes()
            .await
            .unwrap()
            .iter()
            .all(|it| it.is_behind() && it.busy() == 10)
    );
}

#[tokio::test(start_paused = true)]
async fn a_deploy_with_another_list_and_a_lost_or_damaged_roster_cost_no_tick() {
    for fault in ["deploy", "lost", "damaged"] {
        let (fleet, _log) = Fleet::new(tenants(100), identity);
        let nodes = start_apart(&fleet, 6);
        fleet.until(before_tick(2 * TTL)).await;
        let name = "elect:all schedulers";
        let version = fleet.store.load(name, false).await.unwrap().version;
        let (changes, expiry) = match fault {
            "lost" => (Fields::from_iter([("v", "2")]), Expiry::At(1)),
            _ => (Fields::from_iter([("state", "{{")]), Expiry::Never),
        };
        if fault == "deploy" {
            nodes[..3].iter().for_each(kill);
            let list = async |_| Ok::<_, Error>(tenants(120).split_off(20));
            for name in ["x", "y", "z"] {
                tokio::spawn(fleet.bare(&fleet.wire.node(name)).each(list, Fleet::sync).run());
            }
        } else {
            let swap = Swap {
                name,
                version: version.as_deref(),
                deadline: u64::MAX,
                changes: &changes,
                expiry,
                replicas: 0,
            };
            fleet.store.swap(&swap).await.unwrap();
            nodes[..3].iter().for_each(kill);
        }
        fleet.until(TICK + 2 * TTL).await;
        fleet.assert_each_finished_once(if fault == "deploy" { 120 } else { 100 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_changes_its_schedule_back_and_forth_is_no_conflict() {
    let (fleet, _log) = Fleet::new(tenants(1), identity);
    for number in 0..3 {
        fleet.start(&format!("n{number}"));
        sleep(20 * SECOND).await;
    }
    for cron in ["* * * * *", "*/2 * * * *"].repeat(3) {
        fleet.change_list(|list| list[0].cron = cron);
        for _ in 0..14 {
            sleep(MINUTE / 2).await;
            assert_eq!(fleet.with_health(Health::Conflicting).await, []);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nodes_with_two_schedules_conflict_until_one_of_them_is_gone() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let nodes = ["* * * * *", "*/2 * * * *"].map(|cron| {
        let (node, list) = (fleet.wire.node("node"), move |_| async move {
            Ok::<_, Error>([Tenant { cron, ..tenants(1).remove(0) }])
        });
        tokio::spawn(fleet.bare(&node).each(list, Fleet::sync).run());
        node
    });
    sleep(12 * MINUTE).await;
    assert_eq!(fleet.with_health(Health::Conflicting).await.len(), 1);
    nodes[1].shutdown(TTL).await;
    sleep(SECOND).await;
    assert_eq!(
        (fleet.with_health(Health::Conflicting).await, nodes[0].nodes().await.unwrap().len()),
        (vec![], 1)
    );
}
