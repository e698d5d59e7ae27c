//! What a valid job is. `elect-macros` checks literals with it, and `elect-runtime` the rest.
//!
//! Use it through `elect-runtime`: nothing here is stable API.
//!
//! ```
//! use elect_grammar::{Due, Settings, Value};
//!
//! let relay = Settings { always: true, ..Settings::default() };
//! assert!(matches!(relay.check().unwrap().due, Due::Always));
//!
//! let refusal = Settings { attempts: Value::Known(3), ..relay }.check().unwrap_err();
//! assert!(refusal.reason.contains("`attempts` needs `cron` or `once_per`"));
//! ```
#![warn(missing_docs)]

mod calendar;
mod conflicts;
pub mod duration;
pub mod key;
pub mod limits;
mod name;
mod options;
mod settings;

pub use calendar::Calendar;
pub use name::Name;
pub use options::{DEFAULT_TTL, Due, Limit, Options};
pub use settings::{Refusal, Settings, Value};
