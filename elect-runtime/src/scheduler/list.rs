//! Reads the list of an `each` again and again, and tells the driver what has changed.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::queue::Id;
use crate::call::executor::Task;
use crate::call::pass::Returned;
use crate::outcome::Output;
use crate::telemetry;

/// Until a list has been read once, none of its items runs. So it is tried this often.
const FIRST_READ_RETRY: Duration = Duration::from_secs(1);
/// A read that times out gets twice as long the next time, up to this or to `refresh`.
const LONGEST_READ: Duration = Duration::from_secs(600);

/// An entry's function, with its state and its item.
pub(super) type EntryFunction = Arc<dyn Fn() -> BoxFuture<'static, Returned> + Send + Sync>;

pub(super) fn function<F: Future<Output: Output> + Send + 'static>(
    call: impl Fn() -> F + Send + Sync + 'static,
) -> EntryFunction {
    Arc::new(move || Box::pin(call().map(Returned::from)))
}

pub(super) struct ListChange {
    pub added: Vec<(Id, EntryFunction)>,
    pub removed: Vec<Id>,
    pub is_empty: bool,
}

/// One `each`.
pub(super) struct List {
    /// The name of the function that is called for each item.
    pub name: &'static str,
    /// The name of the function that gives the items.
    pub reader: &'static str,
    pub follow: Box<dyn FnOnce(Subscription) -> Task + Send + Sync>,
}

/// What a list is followed for.
pub(super) struct Subscription {
    pub group: usize,
    pub refresh: Duration,
    /// Is given the result of each reading.
    pub tell: Box<dyn Fn(Result<ListChange, String>) + Send>,
}

/// `function` makes an entry's function from its item.
pub(super) async fn follow<T: Eq + Hash, F: Future<Output = Result<HashSet<T>, String>>>(
    name: &'static str,
    read: impl Fn() -> F,
    function: impl Fn(Arc<T>) -> EntryFunction,
    reread: Arc<Notify>,
    Subscription { group, refresh, tell }: Subscription,
) {
    let mut items = Items { group, ids: HashMap::new(), added: 0 };
    let (mut limit, mut pause) = (refresh, refresh.min(FIRST_READ_RETRY));
    let mut is_failing = false;
    loop {
        let began = Instant::now();
        let changes = async { read().await.map(|listed| items.replace(listed, &function)) };
        let changes = match timeout(limit, AssertUnwindSafe(changes).catch_unwind()).await {
            Ok(Ok(changes)) => changes,
            Ok(Err(_panic)) => Err("it panicked".to_owned()),
            Err(_) => {
                let reason = format!("it gave no answer in {}", humantime::format_duration(limit));
                limit = limit.saturating_mul(2).min(LONGEST_READ).max(refresh);
                Err(reason)
            }
        };
        match (&changes, std::mem::replace(&mut is_failing, changes.is_err())) {
            (Ok(_), true) => telemetry::list_recovered(name),
            (Err(reason), false) => telemetry::list_failed(name, reason),
            _ => {}
        }
        if changes.is_ok() {
            pause = refresh;
        }
        tell(changes);
        _ = timeout(pause.saturating_sub(began.elapsed()), reread.notified()).await;
    }
}

/// The last good list.
struct Items<T> {
    group: usize,
    ids: HashMap<Arc<T>, Id>,
    /// How many items there have ever been.
    added: usize,
}

impl<T: Eq + Hash> Items<T> {
    fn replace(
        &mut self,
        listed: HashSet<T>,
        function: impl Fn(Arc<T>) -> EntryFunction,
    ) -> ListChange {
        let gone = self.ids.extract_if(|item, _| !listed.contains(&**item));
        let removed = gone.map(|(_, id)| id).collect();
        let mut added = Vec::new();
        for item in listed {
            if !self.ids.contains_key(&item) {
                self.added += 1;
                let (id, item) = (Id::new(self.group, &item, self.added), Arc::new(item));
                self.ids.insert(item.clone(), id);
                added.push((id, function(item)));
            }
        }
        ListChange { added, removed, is_empty: self.ids.is_empty() }
    }
}
