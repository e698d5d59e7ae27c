#![deny(warnings)]
#![allow(dead_code)]

#[path = "../../attribute/jobs.rs"]
pub mod jobs;

fn main() {}
