//! Takes the place of `cron/` when the feature `cron` is off.

use std::ops::Range;

use crate::name::Name;
use crate::settings::Refusal;

pub(super) enum Ticks {}

impl Ticks {
    pub fn parse(_: &str, _: Option<&str>) -> Result<Self, Refusal> {
        let reason = "`cron` needs a feature that is off: add `features = [\"cron\"]` to \
                      elect-runtime in Cargo.toml";
        Err(Refusal::new(Name::Cron, reason))
    }

    pub fn text_for_crontab(expression: &str, zone: Option<&str>) -> Result<String, Refusal> {
        Self::parse(expression, zone).map(|ticks| ticks.as_str().into())
    }

    pub fn from_stored(text: &str) -> Result<Self, Refusal> {
        Self::parse(text, None)
    }

    pub fn at_or_before(&self, _: u64) -> Option<u64> {
        match *self {}
    }

    pub fn after(&self, _: u64) -> Option<u64> {
        match *self {}
    }

    pub fn count(&self, _: Range<u64>) -> u64 {
        match *self {}
    }

    pub fn as_str(&self) -> &str {
        match *self {}
    }

    pub fn describe(&self) -> String {
        match *self {}
    }

    pub fn parse_time(&self, _: &str) -> Result<u64, String> {
        match *self {}
    }

    pub fn format_time(&self, _: u64) -> Option<String> {
        match *self {}
    }
}
