//! Tries what an election does, then reads how each primary is set up.

mod server;
mod trial;

use std::io;
use std::process::ExitCode;

use serde::Serialize;

use super::fleet::Fleet;
use super::output::{Page, Report};

#[derive(Serialize)]
pub(super) struct Check(Vec<Finding>);

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: &'static str,
    /// For a problem, what is wrong and then its remedy.
    message: String,
}

const OK: &str = "ok";
/// Elections work, with a risk.
const WARNING: &str = "warning";
/// Elections cannot work.
const FAILED: &str = "failed";
/// Redis would not say.
const UNKNOWN: &str = "unknown";

impl Finding {
    fn new(check: &'static str, level: &'static str, message: impl Into<String>) -> Self {
        Self { check, level, message: message.into() }
    }
}

pub(super) async fn run(fleet: &Fleet) -> Check {
    let mut findings = trial::findings(fleet).await;
    let is_connected = findings.first().is_some_and(|first| first.level == OK);
    if is_connected {
        findings.extend(server::findings(&fleet.redis).await);
    }
    Check(findings)
}

impl Check {
    fn has_failed(&self) -> bool {
        self.0.iter().any(|finding| finding.level == FAILED)
    }
}

impl Report for Check {
    fn write(&self, page: &mut Page) -> io::Result<()> {
        for finding in &self.0 {
            page.row(&[finding.level, finding.check, &finding.message])?;
        }
        page.row(&[])?;
        page.row(&[if self.has_failed() {
            "Elections cannot work."
        } else {
            "Elections can work."
        }])
    }

    fn exit_code(&self) -> ExitCode {
        ExitCode::from(u8::from(self.has_failed()))
    }
}
