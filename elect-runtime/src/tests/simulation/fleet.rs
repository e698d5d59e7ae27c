//! Plays a plan.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::mishaps::{Mishap, Order};
use super::node::Node;
use super::plan::{KEYS, Plan, TICKS};
use super::spec::Kind;
use super::world::World;
use crate::lock;

enum Event {
    Tick(u32),
    Mishap(Mishap),
    Look,
    Upgrade,
}

pub async fn live_through(plan: &Plan, world: &Arc<Mutex<World>>) {
    let until = |span| sleep_until(lock(world).moment(span));
    until(plan.boot).await;
    let boot = |(slot, skew): (usize, &Option<_>)| {
        Node::boot(world, format!("n{slot}"), plan.spec, skew.is_none())
    };
    let mut nodes: Vec<_> = plan.skews.iter().enumerate().map(boot).collect();
    let monitor = Node::operator(world, plan.spec);
    for (at, slot, event) in events(plan) {
        until(at).await;
        match event {
            Event::Tick(tick) => nodes[slot].fire(tick),
            Event::Mishap(Mishap::Join) => {
                nodes.push(Node::boot(world, "joined".into(), plan.spec, true));
            }
            Event::Mishap(mishap) => befall(&mut nodes[slot], mishap),
            Event::Upgrade => lock(world).put_in_format_1(),
            Event::Look => monitor.host.start(look(monitor.clone())),
        }
    }
    until(plan.tick(TICKS)).await;
    recover(plan, world, &nodes).await;
    look(monitor).await;
}

/// In order of time, each with the node that it is for.
fn events(plan: &Plan) -> Vec<(Duration, usize, Event)> {
    let mut events: Vec<_> =
        plan.mishaps.iter().map(|(at, slot, it)| (*at, *slot, Event::Mishap(*it))).collect();
    for (slot, skew) in plan.skews.iter().enumerate() {
        let Some(skew) = *skew else { continue };
        let at = |tick| (plan.tick(tick) + skew).saturating_sub(plan.lead);
        events.extend((0..TICKS).map(|tick| (at(tick), slot, Event::Tick(tick))));
    }
    // Each comes at another point between two ticks.
    let looks = (0..TICKS).map(|tick| plan.tick(tick) + plan.period * (tick * 3 % TICKS) / TICKS);
    events.extend(looks.map(|at| (at, 0, Event::Look)));
    events.extend(
        plan.upgrade.map(|tick| (plan.tick(tick - 1) + plan.period * 2 / 3, 0, Event::Upgrade)),
    );
    events.sort_by_key(|(at, ..)| *at);
    events
}

/// One more tick, long after the last fault, shows that nothing is left stuck. Then the fleet stops.
async fn recover(plan: &Plan, world: &Arc<Mutex<World>>, nodes: &[Node]) {
    let (spec, ttl) = (plan.last_spec(), plan.spec.ttl);
    let fire = |tick| nodes.iter().filter(|it| !it.runs_schedule).for_each(|it| it.fire(tick));
    lock(world).calm = true;
    // A pause that the store has lost can be ended only once a node has put it back.
    let has = |wanted: fn(&Mishap) -> bool| plan.mishaps.iter().any(|(.., it)| wanted(it));
    let may_lose_pause = has(|it| matches!(it, Mishap::Order { order: Order::Pause, .. }))
        && has(|it| matches!(it, Mishap::Flush | Mishap::Rollback(_)));
    if may_lose_pause {
        fire(TICKS + 1);
    }
    sleep(ttl * 4).await;
    for (key, name) in KEYS.iter().enumerate().take(plan.keys) {
        let operator = Node::operator(world, spec);
        operator.elector.convert(name).await.unwrap();
        operator.order(key, Order::Resume);
    }
    // A job that is new to the record owes only its next tick.
    let starts_afresh =
        |it| matches!(it, Mishap::Order { order: Order::Forget, .. } | Mishap::Deploy { .. });
    if plan.mishaps.iter().any(|(.., mishap)| starts_afresh(*mishap)) {
        fire(TICKS + 1);
    }
    let period = match spec.kind {
        Kind::OncePer(period) => period,
        Kind::Cron(cron) => cron.step + cron.longest_offset(),
        _ => plan.period,
    };
    // Nodes that run `schedule` need less, as they go on calling.
    let rest = if plan.has_schedule() { ttl * 8 } else { ttl * 40 + period };
    let ticks = u32::try_from(rest.as_micros().div_ceil(plan.period.as_micros())).unwrap();
    let quiet = lock(world).moment(plan.tick(TICKS + ticks));
    sleep_until(quiet).await;
    let recovered = lock(world).now();
    fire(TICKS);
    let turns = if plan.has_slot_for(1) { 1 } else { 2 };
    let one_run = period + plan.longest_run * turns + ttl * 2;
    sleep(if plan.has_schedule() { one_run } else { rest }).await;

    look(Node::operator(world, spec)).await;
    let stopped = lock(world).now();
    for node in nodes {
        node.shut_down(rest);
    }
    sleep(rest * 2).await;
    for journal in &mut lock(world).journals {
        journal.recovered = recovered..stopped;
    }
}

async fn look(monitor: Node) {
    let keys = lock(&monitor.host.world).plan.keys;
    for (key, name) in KEYS.iter().enumerate().take(keys) {
        let status = monitor.elector.status(name).await;
        lock(&monitor.host.world).journals[key].statuses.extend(status);
    }
}

fn befall(node: &mut Node, mishap: Mishap) {
    let extend = |until: &mut Instant, span| *until = (*until).max(Instant::now() + span);
    let world = node.host.world.clone();
    let replace = |node: &mut Node, spec| {
        *node = Node::boot(&world, format!("{}+", node.elector.node()), spec, node.runs_schedule);
    };
    match mishap {
        Mishap::Freeze(span) => extend(&mut lock(&node.host.frozen_until), span),
        Mishap::CutOff(span) => extend(&mut lock(&node.host.cut_off_until), span),
        Mishap::RosterIsLost => lock(&world).lose_roster(),
        Mishap::RosterLies => lock(&world).falsify_roster(),
        Mishap::Join => unreachable!("it befalls no node"),
        Mishap::DropCalls => node.host.drop_calls(),
        Mishap::Flush => lock(&world).flush(),
        Mishap::Rollback(writes) => lock(&world).roll_back(writes),
        Mishap::Order { key, order } => Node::operator(&world, node.spec).order(key, order),
        Mishap::Unlist { key, span } => extend(&mut lock(&world).unlisted_until[key], span),
        Mishap::ListFails(span) => extend(&mut lock(&world).list_fails_until, span),
        Mishap::WrapperFails { key, span } => {
            extend(&mut lock(&world).wrapper_fails_until[key], span);
        }
        Mishap::Shutdown { grace } => {
            node.shut_down(grace);
            replace(node, node.spec);
        }
        Mishap::Deploy { grace, version } => {
            node.shut_down(grace);
            let spec = lock(&world).plan.deploys[version];
            replace(node, spec);
        }
        Mishap::Crash => {
            extend(&mut lock(&node.host.frozen_until), Duration::from_secs(1_000_000));
            lock(&world).schedules_running -= usize::from(node.runs_schedule);
            replace(node, node.spec);
        }
    }
}
