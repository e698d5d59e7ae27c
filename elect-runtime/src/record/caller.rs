/// What made a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// The user's own code or scheduler, which may be early, and may not call again soon.
    Direct,
    /// `schedule`, which comes back when it is told to.
    Schedule,
    /// `Elector::elect`, which wants a term and no run.
    Term,
}
