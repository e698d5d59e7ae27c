//! `Scheduler` on a paused clock.

mod faults;
mod fleet;
mod health;
mod lists;
mod orders;
mod roster;
mod slots;
mod timing;
