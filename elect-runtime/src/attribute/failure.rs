//! Finds the text of a body's `Err`, without asking anything of its type.
//!
//! A method call passes over an `impl` whose bounds do not hold, and goes on to the target of
//! `Deref`. So the generated code gets the first of these ranks that the error type allows.

use std::error::Error;
use std::fmt::{Debug, Display, Write};
use std::marker::PhantomData;
use std::ops::Deref;

use crate::call::execution::ErrorText;

/// A chain of causes can be a loop.
const MAX_CAUSES: usize = 32;

/// One way to describe the failures of the return type `R`.
pub struct Describer<R, const RANK: u8>(pub(super) PhantomData<fn() -> R>);

macro_rules! falls_back {
    ($($rank:literal => $next:literal),+) => {$(
        impl<R> Deref for Describer<R, $rank> {
            type Target = Describer<R, $next>;

            fn deref(&self) -> &Self::Target {
                &Describer(PhantomData)
            }
        }
    )+};
}
falls_back!(0 => 1, 1 => 2, 2 => 3, 3 => 4);

impl<T, E: Error> Describer<Result<T, E>, 0> {
    pub fn with_text(&self) -> Option<ErrorText<Result<T, E>>> {
        Some(|result| result.as_ref().err().map(with_causes))
    }
}

/// `anyhow::Error` and `Box<dyn Error>` are not errors themselves.
impl<T, E: Deref<Target: Error>> Describer<Result<T, E>, 1> {
    pub fn with_text(&self) -> Option<ErrorText<Result<T, E>>> {
        Some(|result| result.as_ref().err().map(|pointer| with_causes(&**pointer)))
    }
}

impl<T, E: Display> Describer<Result<T, E>, 2> {
    pub fn with_text(&self) -> Option<ErrorText<Result<T, E>>> {
        Some(|result| result.as_ref().err().map(print))
    }
}

impl<T, E: Debug> Describer<Result<T, E>, 3> {
    pub fn with_text(&self) -> Option<ErrorText<Result<T, E>>> {
        Some(|result| result.as_ref().err().map(|error| print(format_args!("{error:?}"))))
    }
}

impl<R> Describer<R, 4> {
    pub fn with_text(&self) -> Option<ErrorText<R>> {
        None
    }
}

/// `a: b: c`. Many errors print their cause themselves, and it is not repeated.
fn with_causes<E: Error + ?Sized>(error: &E) -> String {
    let mut text = print(error);
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    for cause in causes.take(MAX_CAUSES).map(print) {
        let addition = format!(": {cause}");
        if text != cause && !text.ends_with(&addition) && !text.contains(&format!("{addition}: ")) {
            text += &addition;
        }
    }
    text
}

/// `to_string` would panic if `Display` fails. This keeps what was written until then.
fn print(value: impl Display) -> String {
    let mut text = String::new();
    let _ = write!(text, "{value}");
    text
}
