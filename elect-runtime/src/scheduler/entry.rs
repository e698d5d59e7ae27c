//! One job or item of a scheduler, and in which lines of its queue it stands.

use super::cohort::{Cohort, Role};
use super::queue::{Key, Line};
use crate::record::time::Micros;

/// `F` is what the driver calls.
pub(super) struct Entry<F> {
    pub function: F,
    /// The key of each job that it calls, with a hash of the whole job.
    pub jobs: Vec<(Key, u64)>,
    /// The version of the first digest that has all of those.
    pub version: u32,
    pub has_reached_a_job: bool,
    /// `None` until its first call has ended.
    pub last: Option<Called>,
    pub state: State,
    pub urge: Option<Urge>,
    pub role: Option<Role>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Asleep,
    Calling,
    CallingAndRemoved,
}

/// Why an entry is to be called before it is due. One that comes during a call makes another follow, as
/// the call may have read the record too soon.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urge {
    Read,
    Order,
}

/// What a call has shown.
#[derive(Clone, Copy, Default)]
pub(super) struct Called {
    /// `None` if only an order can make a job due.
    pub wake: Option<Micros>,
    /// How much later than the first node the second calls. `None` if every node must call.
    pub leeway: Option<Micros>,
    pub has_won: bool,
    /// Whether a failure was logged, which the next call need not repeat.
    pub has_failed: bool,
    /// Whether it got no answer on its jobs, which another node might get.
    pub is_undecided: bool,
}

impl<F> Entry<F> {
    /// It is read at once, as only a call can tell when its job is due.
    pub fn new(function: F) -> Self {
        let (state, urge, role) = (State::Asleep, Some(Urge::Read), Some(Role::First));
        Self {
            function,
            jobs: Vec::new(),
            version: 0,
            has_reached_a_job: false,
            last: None,
            state,
            urge,
            role,
        }
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.jobs.iter().any(|(known, _)| **known == *key)
    }

    pub fn has_failed(&self) -> bool {
        self.last.is_some_and(|last| last.has_failed)
    }

    /// Whether it has yet to show which keys it calls.
    pub fn is_unknown(&self) -> bool {
        !self.has_reached_a_job && self.last.is_none()
    }

    /// Whether other nodes may count on this one for work that it cannot do.
    pub fn is_stuck(&self) -> bool {
        self.role.is_some() && !self.jobs.is_empty() && self.last.is_some_and(|it| it.is_undecided)
    }

    pub fn role_in(&self, cohort: &Cohort, rank: u64) -> Option<Role> {
        let is_shared = !self.jobs.is_empty() && self.last.is_some_and(|it| it.leeway.is_some());
        if is_shared { cohort.role(rank, self.version) } else { Some(Role::First) }
    }

    /// With no role it stands in no line, and keeps its wake and its urge for when it gets one.
    pub fn places(&self) -> impl Iterator<Item = (Line, Micros)> + use<F> {
        let role = self.role.filter(|_| self.state == State::Asleep);
        let due = role.zip(self.last).and_then(|(role, Called { wake, leeway, .. })| match role {
            Role::First => Some((Line::First, wake?)),
            Role::Second => Some((Line::Second, wake? + leeway?)),
            Role::Helper => Some((Line::Helper, wake? + leeway?)),
        });
        let urged = role.zip(self.urge).map(|urged| match urged {
            (Role::First | Role::Second, Urge::Order) => (Line::Ordered, 0),
            (Role::Helper, Urge::Order) => (Line::Helper, 1),
            (_, Urge::Read) => (Line::ToRead, 0),
        });
        due.into_iter().chain(urged)
    }
}
