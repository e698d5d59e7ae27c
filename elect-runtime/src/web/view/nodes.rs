//! The schedulers that are alive.

use maud::{Markup, html};

use super::text::plain;
use crate::NodeStatus;
use crate::operator::words::count;

/// Nothing for a fleet whose nodes all have timers of their own.
pub(super) fn table(nodes: &[NodeStatus]) -> Markup {
    html! {
        section #nodes data-live {
            @if !nodes.is_empty() {
                h2 { (count(nodes.len(), "node")) }
                div.card { table {
                    thead { tr { th { "Node" } th { "Release" } th { "Jobs" } th { "Busy" } } }
                    tbody { @for it in nodes { tr {
                        td { (plain(it.node().name())) }
                        td { (plain(it.release())) }
                        td { (it.entries()) " " code.muted title="Equal on nodes with the same jobs" { (it.digest()) } }
                        td { (it.busy()) @if it.is_behind() { ", and behind" } }
                    } } }
                } }
            }
        }
    }
}
