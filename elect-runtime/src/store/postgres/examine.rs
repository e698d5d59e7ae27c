//! Judges the settings that can cost a run.

use tokio_postgres::SimpleQueryRow as Row;

use super::failure::printable;
use super::pools::Pools;
use super::request::SqlRequest;
use super::standbys::Standbys;
use super::table::text;
use crate::store::server::{Finding, Level};

const CHECKS: [&str; 3] = ["version", "persistence", "replication"];
const OLDEST_VERSION: u32 = 13;

pub(super) async fn findings(pools: &Pools, replica_acks: usize) -> Vec<Finding> {
    let sql = format!(
        "SELECT current_setting('server_version_num')::int / 10000, current_setting('fsync'), \
         current_setting('full_page_writes'), \
         (SELECT relpersistence FROM pg_class WHERE oid = to_regclass('{}')); {}",
        pools.settings.table,
        Standbys::QUERY
    );
    let hosts = printable(&pools.settings.to_string());
    let finding = |(check, (level, says))| Finding::new(check, level, format!("{hosts} {says}"));
    let problem = match pools.send(SqlRequest::Catalog(sql)).await {
        Ok(reply) => match judge(&reply.answer.rows, replica_acks) {
            Some(verdicts) => return CHECKS.into_iter().zip(verdicts).map(finding).collect(),
            None => format!("{} does not say", pools.settings.label()),
        },
        Err(error) => error.reason,
    };
    CHECKS.map(|check| Finding::new(check, Level::Unknown, &problem)).into()
}

/// A level and a message for each of [`CHECKS`].
fn judge(rows: &[Row], replica_acks: usize) -> Option<[(Level, String); 3]> {
    let (server, standbys) = rows.split_first()?;
    let (major, standbys) = (text(server, 0).parse().ok()?, Standbys::read(standbys)?);
    Some([version(major), persistence(server, &standbys), standbys.verdict(replica_acks)])
}

fn version(major: u32) -> (Level, String) {
    let runs = format!("runs PostgreSQL {major}");
    if major < OLDEST_VERSION {
        return (Level::Advice, format!("{runs}: upgrade to {OLDEST_VERSION} or later"));
    }
    (Level::Ok, runs)
}

fn persistence(server: &Row, standbys: &Standbys) -> (Level, String) {
    let [fsync, full_page_writes, table_kind] = [1, 2, 3].map(|column| text(server, column));
    let (level, message) = if table_kind == "u" {
        (Level::Risk, "empties the unlogged table in a crash: ALTER TABLE ... SET LOGGED")
    } else if standbys.is_neon() {
        (Level::Ok, "leaves each win to Neon's storage, which needs no fsync here")
    } else if fsync != "on" {
        (Level::Risk, "can lose a win when its machine crashes: set fsync = on")
    } else if full_page_writes != "on" {
        let risk = "can damage a page when its machine crashes, unless its storage prevents that: \
                    set full_page_writes = on";
        (Level::Advice, risk)
    } else {
        (Level::Ok, "flushes each win to disk")
    };
    (level, message.to_owned())
}
