//! `Scheduler` on a paused clock.

mod after;
mod faults;
mod fleet;
mod health;
mod limit;
mod lists;
mod orders;
mod roster;
mod slots;
mod timing;
