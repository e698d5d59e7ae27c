//! `elect nodes`.

use std::process::ExitCode;

use super::output::Shown::{Always, IfUsed};
use super::output::{CliResult, Column, Printout};
use crate::{Elector, NodeStatus};

const NODES: [Column<NodeStatus>; 7] = [
    ("NODE", Always, |it| Some(it.node().to_string())),
    ("ID", Always, |it| Some(it.node().id().to_owned())),
    ("RELEASE", Always, |it| Some(it.release().to_owned())),
    ("JOBS", Always, |it| Some(it.entries().to_string())),
    ("DIGEST", Always, |it| Some(it.digest())),
    ("BUSY", Always, |it| Some(it.busy().to_string())),
    ("BEHIND", IfUsed, |it| it.is_behind().then(|| "yes".to_owned())),
];

pub(super) async fn list(elector: &Elector, json: bool) -> CliResult {
    let (nodes, mut out) = (elector.nodes().await?, Printout::default());
    out.table(&NODES, &nodes);
    if nodes.is_empty() {
        let namespace = elector.namespace();
        out.row([format!("No scheduler is alive in the namespace `{namespace}`. Nodes with timers of their own are not listed.")]);
    }
    out.print(json, &nodes).map(|()| ExitCode::SUCCESS)
}
