//! What an operator or a new user meets: the `elect` command, history, signals, the `testing`
//! module and the examples.

mod check;
mod clock;
mod command;
mod events;
mod every_store;
mod examples;
mod failures;
#[path = "../fixtures/mod.rs"]
mod fixtures;
mod format1;
mod health;
mod history;
mod list;
mod metrics;
mod mistakes;
mod notify;
mod overdue;
mod own_store;
mod page;
mod pause;
mod postgres;
mod postgres_set_ups;
mod postgres_tls;
mod programs;
mod release;
mod reruns;
mod run;
mod settings;
mod show;
mod staging;
mod support;
mod testing;
mod trigger;
mod verbs;
