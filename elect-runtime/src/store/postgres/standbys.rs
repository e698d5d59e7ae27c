//! Which of a server's peers are sure to have a commit, and could take over with it.

use tokio_postgres::SimpleQueryRow as Row;

use super::failure::printable;
use super::table::text;
use crate::store::server::Level;

/// Neon's commits wait for this peer, which writes to its replicated storage.
const NEON_STORAGE: &str = "walproposer";
const GRANT: &str = "GRANT pg_read_all_stats TO <role>";

pub(super) struct Standbys {
    /// The server's `synchronous_standby_names`.
    setting: SyncSetting,
    /// When the session last read the server's settings, unless that lies in the future.
    reloaded: Option<u64>,
    peers: Vec<LogReceiver>,
}

struct SyncSetting {
    /// How many peers a commit waits for.
    awaited: usize,
    /// In lower case.
    names: Vec<String>,
}

/// Something that receives the server's log.
struct LogReceiver {
    name: String,
    kind: PeerKind,
    /// Whether this peer's confirmation can end a commit's wait.
    may_confirm: bool,
    /// Whether our role may see only the peer's name and database.
    is_hidden: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum PeerKind {
    Standby,
    /// A hidden peer whose name says nothing. It counts as a standby, as most peers are.
    Unknown,
    Subscriber,
    /// Such as `pg_receivewal`, which stores the log and does not replay it.
    Archiver,
}

impl Standbys {
    pub const QUERY: &str = "\
        SELECT current_setting('synchronous_standby_names'), \
        CASE WHEN pg_conf_load_time() <= clock_timestamp() \
        THEN (date_part('epoch', pg_conf_load_time()) * 1000000)::int8 END; \
        SELECT peer.application_name, backend.datid, peer.sync_state, peer.replay_lsn \
        FROM pg_stat_replication peer JOIN pg_stat_activity backend USING (pid);";

    pub fn read(rows: &[Row]) -> Option<Self> {
        let (server, peers) = rows.split_first()?;
        let setting = SyncSetting::parse(text(server, 0));
        let peers = peers.iter().map(|row| LogReceiver::read(row, &setting)).collect();
        Some(Self { setting, reloaded: text(server, 1).parse().ok(), peers })
    }

    pub fn is_neon(&self) -> bool {
        self.setting.names == [NEON_STORAGE]
    }

    /// Why a write made at `written` does not count as being on `replica_acks` standbys.
    pub fn doubt(&self, written: u64, replica_acks: usize) -> Option<String> {
        self.shortfall(replica_acks).or_else(|| {
            // The setting may have been emptied, and set again.
            let reason = "reloaded its settings during the commit, so no standby may have it";
            (self.reloaded > Some(written)).then(|| reason.to_owned())
        })
    }

    /// For `check`: what the server does, and the remedy if that is not enough.
    pub fn verdict(&self, replica_acks: usize) -> (Level, String) {
        if let Some(shortfall) = self.shortfall(replica_acks) {
            return (Level::Failed, shortfall);
        }
        if self.is_neon() {
            return (Level::Ok, "commits once Neon's storage has the win".into());
        }
        let (level, message) = self.judge_peers();
        let Some(peer) = self.peers.iter().find(|peer| peer.kind == PeerKind::Unknown) else {
            return (level, message);
        };
        let message = format!(
            "{message}; the role cannot see whether `{}` is a standby or only stores the log: {GRANT}",
            peer.name
        );
        (if level == Level::Ok { Level::Unknown } else { level }, message)
    }

    fn judge_peers(&self) -> (Level, String) {
        let (awaited, sure) = (self.setting.awaited, self.sure_standbys());
        let (standbys, confirming) =
            (self.count(LogReceiver::is_standby), self.count(|it| it.may_confirm));
        let lone = "has no standby, so its jobs do not run while it is down: add one";
        if confirming < awaited {
            let remedy = "add one, or change synchronous_standby_names";
            let has = format!("waits for {awaited} standby(s) and has {confirming}");
            return (Level::Failed, format!("{has}, so no commit returns: {remedy}"));
        }
        match (sure, standbys, self.false_standby()) {
            (1.., ..) => (
                Level::Ok,
                format!("commits once {sure} of its {standbys} standby(s) have the win"),
            ),
            (0, 0, None) => (Level::Advice, lone.into()),
            (0, 0, Some(peer)) => (Level::Advice, format!("{}. It {lone}", peer.describe())),
            (0, _, Some(peer)) => {
                let risk = "so a failover can lose a win";
                (Level::Risk, format!("{}, {risk}: {}", peer.describe(), peer.remedy()))
            }
            (0, _, None) => {
                let risk = "a failover to one can lose a win: set synchronous_standby_names";
                (Level::Risk, format!("has {standbys} asynchronous standby(s), and {risk}"))
            }
        }
    }

    fn shortfall(&self, replica_acks: usize) -> Option<String> {
        let sure = self.sure_standbys();
        (sure < replica_acks).then(|| {
            let remedy = self.false_standby().map_or_else(
                || "set synchronous_standby_names".to_owned(),
                |peer| format!("it {}: {}", peer.describe(), peer.remedy()),
            );
            format!("waits for {sure} standby(s), and `replica_acks` is {replica_acks}: {remedy}")
        })
    }

    /// How many standbys a commit waits for, even if all other peers answer first.
    fn sure_standbys(&self) -> usize {
        if self.is_neon() {
            return self.setting.awaited;
        }
        let standbys = self.count(|peer| peer.may_confirm && peer.is_standby());
        let others = self.count(|peer| peer.may_confirm && !peer.is_standby());
        self.setting.awaited.saturating_sub(others).min(standbys)
    }

    /// A peer that can end a commit's wait, and cannot take over.
    fn false_standby(&self) -> Option<&LogReceiver> {
        self.peers.iter().find(|peer| peer.may_confirm && !peer.is_standby())
    }

    fn count(&self, test: impl Fn(&LogReceiver) -> bool) -> usize {
        self.peers.iter().filter(|peer| test(peer)).count()
    }
}

impl SyncSetting {
    fn parse(setting: &str) -> Self {
        let setting = setting.trim().to_ascii_lowercase();
        let counted = setting.split_once('(').and_then(|(method, list)| {
            let count = method.trim_start_matches("first").trim_start_matches("any").trim();
            Some((count.parse().ok()?, list.trim_end_matches(')')))
        });
        // A bare list of names means one of them.
        let (awaited, list) = counted.unwrap_or((usize::from(!setting.is_empty()), &setting));
        let names = list.split(',').map(|name| name.trim().trim_matches('"').to_owned());
        Self { awaited, names: names.filter(|name| !name.is_empty()).collect() }
    }

    fn lists(&self, name: &str) -> bool {
        self.names.iter().any(|listed| listed == "*" || listed.eq_ignore_ascii_case(name))
    }
}

impl LogReceiver {
    fn read(row: &Row, setting: &SyncSetting) -> Self {
        let [name, database, sync_state, replayed] = [0, 1, 2, 3].map(|column| text(row, column));
        let is_hidden = sync_state.is_empty();
        let kind = match (is_hidden, name) {
            _ if !database.is_empty() => PeerKind::Subscriber,
            (false, _) if replayed.is_empty() => PeerKind::Archiver,
            (false, _) | (true, "walreceiver") => PeerKind::Standby,
            (true, "pg_receivewal" | "pg_basebackup") => PeerKind::Archiver,
            (true, _) if name.starts_with("barman_") => PeerKind::Archiver,
            (true, _) => PeerKind::Unknown,
        };
        let may_confirm = if is_hidden {
            // Under `*`, each backup would otherwise stop all jobs while it lasts.
            setting.lists(name) && !matches!(name, "pg_basebackup" | "barman_streaming_backup")
        } else {
            matches!(sync_state, "sync" | "quorum")
        };
        Self { name: printable(name), kind, may_confirm, is_hidden }
    }

    fn is_standby(&self) -> bool {
        matches!(self.kind, PeerKind::Standby | PeerKind::Unknown)
    }

    fn describe(&self) -> String {
        let what = match self.kind {
            PeerKind::Subscriber => "is a logical subscriber",
            _ => "only stores the log",
        };
        format!("can commit on the word of `{}`, which {what} and cannot take over", self.name)
    }

    fn remedy(&self) -> String {
        let remedy = "name only standbys in synchronous_standby_names";
        if self.is_hidden {
            format!("{remedy}, or let the role see which peer is synchronous: {GRANT}")
        } else {
            remedy.to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SyncSetting;

    #[test]
    fn each_form_of_the_setting_is_counted() {
        let forms = ["", "*", "a, b", "2", "\"a(b\"", "2 (a, b)", "FIRST 3(a, b, c)", " any 2 (*)"];
        assert_eq!(forms.map(|form| SyncSetting::parse(form).awaited), [0, 1, 1, 1, 1, 2, 3, 2]);
    }

    #[test]
    fn names_are_listed_whatever_their_case_and_quotes() {
        let forms = ["db-1", "a, \"DB-1\"", "ANY 1 (\"db-1\", a)", "2(*)", "", "db-10", "1 (a)"];
        let listed = forms.map(|form| SyncSetting::parse(form).lists("Db-1"));
        assert_eq!(listed, [true, true, true, true, false, false, false]);
    }
}
