//! The names of the options, and how each is written.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Key,
    Ttl,
    OncePer,
    Timeout,
    RetryFor,
    OnLeaseLost,
    Sticky,
    Vote,
    Takeover,
    MapErr,
    Elector,
    Crate,
}

impl Name {
    pub const ALL: [Self; 12] = [
        Self::Key,
        Self::Ttl,
        Self::OncePer,
        Self::Timeout,
        Self::RetryFor,
        Self::OnLeaseLost,
        Self::Sticky,
        Self::Vote,
        Self::Takeover,
        Self::MapErr,
        Self::Elector,
        Self::Crate,
    ];

    /// The option as a user might write it, for error messages.
    pub fn example(self) -> &'static str {
        match self {
            Self::Key => r#"key = "billing:invoice""#,
            Self::Ttl => r#"ttl = "10s""#,
            Self::OncePer => r#"once_per = "1h""#,
            Self::Timeout => r#"timeout = "5m""#,
            Self::RetryFor => r#"retry_for = "5s""#,
            Self::OnLeaseLost => r#"on_lease_lost = "finish""#,
            Self::Sticky => "sticky",
            Self::Vote => r#"vote = "500ms""#,
            Self::Takeover => "takeover",
            Self::MapErr => "map_err = MyError::Election",
            Self::Elector => "elector = &self.elector",
            Self::Crate => "crate = my_runtime",
        }
    }

    pub fn as_str(self) -> &'static str {
        let example = self.example();
        example.split_once(' ').map_or(example, |(name, _)| name)
    }

    /// Whether the name alone switches the option on.
    pub fn is_flag(self) -> bool {
        matches!(self, Self::Sticky | Self::Takeover)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
