//! The names of the options, and how each is written.

use std::fmt;

/// An option of the attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the option of its name")]
pub enum Name {
    Key,
    Ttl,
    OncePer,
    Cron,
    Tz,
    CatchUp,
    Backfill,
    Spread,
    Always,
    Once,
    Attempts,
    Backoff,
    Timeout,
    RetryFor,
    OnLeaseLost,
    Sticky,
    Vote,
    Takeover,
    EveryCall,
    After,
    Limit,
    LimitKey,
    MapErr,
    Elector,
    Crate,
}

impl Name {
    /// Every option, in the order of the reference.
    pub const ALL: [Self; 25] = [
        Self::Key,
        Self::Ttl,
        Self::OncePer,
        Self::Cron,
        Self::Tz,
        Self::CatchUp,
        Self::Backfill,
        Self::Spread,
        Self::Always,
        Self::Once,
        Self::Attempts,
        Self::Backoff,
        Self::Timeout,
        Self::RetryFor,
        Self::OnLeaseLost,
        Self::Sticky,
        Self::Vote,
        Self::Takeover,
        Self::EveryCall,
        Self::After,
        Self::Limit,
        Self::LimitKey,
        Self::MapErr,
        Self::Elector,
        Self::Crate,
    ];

    /// The option as a user might write it, for error messages.
    #[must_use]
    pub fn example(self) -> &'static str {
        match self {
            Self::Key => r#"key = "billing:invoice""#,
            Self::Ttl => r#"ttl = "10s""#,
            Self::OncePer => r#"once_per = "1h""#,
            Self::Cron => r#"cron = "0 2 * * *""#,
            Self::Tz => r#"tz = "Europe/Berlin""#,
            Self::CatchUp => r#"catch_up = "6h""#,
            Self::Backfill => r#"backfill = "30d""#,
            Self::Spread => r#"spread = "10m""#,
            Self::Always => "always",
            Self::Once => "once",
            Self::Attempts => "attempts = 3",
            Self::Backoff => r#"backoff = "10m""#,
            Self::Timeout => r#"timeout = "5m""#,
            Self::RetryFor => r#"retry_for = "5s""#,
            Self::OnLeaseLost => r#"on_lease_lost = "finish""#,
            Self::Sticky => "sticky",
            Self::Vote => r#"vote = "500ms""#,
            Self::Takeover => "takeover",
            Self::EveryCall => "every_call",
            Self::After => r#"after = "export:{tenant}""#,
            Self::Limit => "limit = 5",
            Self::LimitKey => r#"limit_key = "vendor""#,
            Self::MapErr => "map_err = MyError::Election",
            Self::Elector => "elector = &self.elector",
            Self::Crate => "crate = my_runtime",
        }
    }

    /// The name alone.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        let example = self.example();
        example.split_once(' ').map_or(example, |(name, _)| name)
    }

    /// Whether the name alone switches the option on.
    #[must_use]
    pub fn is_flag(self) -> bool {
        matches!(self, Self::Always | Self::Once | Self::Sticky | Self::Takeover | Self::EveryCall)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
