//! How each return type expresses a skip and a failure.

use std::marker::PhantomData;

use super::failure::Describer;
use crate::call::execution::ErrorText;
use crate::{Error, Outcome, Skip};

/// A type that an annotated function may return. `M` is its `map_err` option.
#[diagnostic::on_unimplemented(
    message = "a `#[single_node]` function cannot return `{Self}`",
    label = "this has no value for a node that skips the job",
    note = "return `()`, `Option<T>`, `Result<(), E>`, `Result<Option<T>, E>` or `Result<Outcome<T>, E>`"
)]
pub trait JobOutput<M> {
    fn skipped(skip: Skip) -> Self;

    /// The error has been logged already.
    fn failed(error: Error, map_err: M) -> Self;

    fn is_err(&self) -> bool {
        false
    }
}

impl<M: WithoutResult> JobOutput<M> for () {
    fn skipped(_: Skip) {}

    fn failed(_: Error, _: M) {}
}

impl<T, M: WithoutResult> JobOutput<M> for Option<T> {
    fn skipped(_: Skip) -> Self {
        None
    }

    fn failed(_: Error, _: M) -> Self {
        None
    }
}

/// A type that a function with `once` may return.
#[diagnostic::on_unimplemented(
    message = "a function with `once` cannot return `{Self}`",
    label = "its callers must learn whether a run has succeeded",
    note = "return `Result<(), E>`, `Result<Option<T>, E>` or `Result<Outcome<T>, E>`"
)]
pub trait OnceOutput<M>: JobOutput<M> {}

/// The methods alone, so that the compiler's errors show each `impl` as it is written.
macro_rules! results {
    ($skipped:expr) => {
        fn skipped(skip: Skip) -> Self {
            Ok($skipped(skip))
        }

        fn failed(error: Error, map_err: M) -> Self {
            Err(map_err.convert(error))
        }

        fn is_err(&self) -> bool {
            Result::is_err(self)
        }
    };
}

impl<E, M: Convert<E>> JobOutput<M> for Result<(), E> {
    results!(drop);
}

impl<T, E, M: Convert<E>> JobOutput<M> for Result<Option<T>, E> {
    results!(|_| None);
}

impl<T, E, M: Convert<E>> JobOutput<M> for Result<Outcome<T>, E> {
    results!(Outcome::Skipped);
}

impl<E, M: Convert<E>> OnceOutput<M> for Result<(), E> {}
impl<T, E, M: Convert<E>> OnceOutput<M> for Result<Option<T>, E> {}
impl<T, E, M: Convert<E>> OnceOutput<M> for Result<Outcome<T>, E> {}

/// The `map_err` option is not set.
pub struct NoMapErr;

/// The value of the `map_err` option.
pub struct MapErr<F>(F);

impl<F> MapErr<F> {
    /// The bound tells a closure the type of its argument.
    pub fn new<E>(convert: F) -> Self
    where
        F: FnOnce(Error) -> E,
    {
        Self(convert)
    }
}

/// Makes the function's error type out of ours.
#[diagnostic::on_unimplemented(
    message = "`#[single_node]` cannot turn an `elect_runtime::Error` into `{E}`",
    label = "a failed election is returned as this `Err`",
    note = "implement `From<elect_runtime::Error>` for `{E}`, or set `map_err` to a function that returns it"
)]
pub trait Convert<E> {
    fn convert(self, error: Error) -> E;
}

#[diagnostic::do_not_recommend]
impl<E: From<Error>> Convert<E> for NoMapErr {
    fn convert(self, error: Error) -> E {
        error.into()
    }
}

#[diagnostic::do_not_recommend]
impl<E, F: FnOnce(Error) -> E> Convert<E> for MapErr<F> {
    fn convert(self, error: Error) -> E {
        self.0(error)
    }
}

/// Refuses `map_err` where there is no `Err` to make.
#[diagnostic::on_unimplemented(
    message = "`map_err` needs a function that returns a `Result`",
    label = "no error is ever returned",
    note = "remove `map_err`, or return `Result<(), E>` or `Result<Option<T>, E>`"
)]
pub trait WithoutResult {}

#[diagnostic::do_not_recommend]
impl WithoutResult for NoMapErr {}

/// Stands for a function's return type, which may have no name that a macro could write.
pub struct Returns<R>(PhantomData<fn() -> R>);

impl<R> Returns<R> {
    pub const WITNESS: Self = Self(PhantomData);

    /// Always `None`. Returning its content tells the compiler what `R` is.
    pub fn never(&self) -> Option<R> {
        None
    }

    pub fn describer(&self) -> Describer<R, 0> {
        Describer(PhantomData)
    }

    /// The witness for the output of a function that returns a boxed future.
    pub fn awaited(&self) -> Returns<R::Output>
    where
        R: Future,
    {
        Returns::WITNESS
    }
}

// A derive would ask for `R: Copy`.
impl<R> Copy for Returns<R> {}

impl<R> Clone for Returns<R> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A return type's [`JobOutput`] as plain values. Only the constructors have the bound, so the
/// compiler reports a wrong type once, and not again at each use of the future.
pub struct Conversions<R, M> {
    pub(super) skipped: fn(Skip) -> R,
    pub(super) failed: fn(Error, M) -> R,
    /// For an error type that has no text.
    pub(super) failure: ErrorText<R>,
    pub(super) map_err: M,
}

impl<R, M> Conversions<R, M> {
    pub fn new(_: &Returns<R>, map_err: M) -> Self
    where
        R: JobOutput<M>,
    {
        let failure = |output: &R| output.is_err().then(String::new);
        Self { skipped: R::skipped, failed: R::failed, failure, map_err }
    }

    pub fn for_once(returns: &Returns<R>, map_err: M) -> Self
    where
        R: OnceOutput<M>,
    {
        Self::new(returns, map_err)
    }
}
