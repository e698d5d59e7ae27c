//! The attribute hides none of the user's own warnings.
#![deny(unused_mut, unused_must_use, unused_variables)]

use elect_runtime::single_node;

//~ unused variable: `forgotten`
#[single_node(key = "a")]
async fn unused_parameter(forgotten: u8) {}

//~ does not need to be mutable
#[single_node(key = "a")]
async fn needless_mut(mut count: u8) -> Option<u8> {
    Some(count)
}

//~ must be used
#[single_node(key = "a")]
async fn not_awaited() {
    needless_mut(1);
}

fn main() {}
