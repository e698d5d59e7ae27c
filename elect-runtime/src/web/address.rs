//! The addresses of the pages.
//!
//! Each is only a query. So a link works under any prefix, with or without a slash after it, and no
//! browser or proxy rewrites a key that has `/` or `..` in it.

use url::form_urlencoded;

/// A query, or the body of a form.
pub(super) struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(it, _)| it == name).map(|(_, value)| value.trim())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }
}

/// Which jobs the overview shows. An empty text stands for all. Every address has it, so that the way
/// back from a job leads to the same list.
#[derive(Clone, Default)]
pub(super) struct Selection {
    pub filter: String,
    pub health: String,
    /// From 0, though an address counts from 1.
    pub page: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Address<'a> {
    Overview,
    Job(&'a str),
    /// The question before an order that deletes or repeats work.
    Confirm {
        key: &'a str,
        order: &'a str,
    },
}

impl<'a> Address<'a> {
    pub fn of(query: &'a Form) -> Self {
        match (query.get("job"), query.get("confirm")) {
            (Some(key), Some(order)) => Self::Confirm { key, order },
            (Some(key), None) => Self::Job(key),
            (None, _) => Self::Overview,
        }
    }
}

impl Selection {
    pub fn of(query: &Form) -> Self {
        Self {
            filter: query.get("filter").unwrap_or_default().into(),
            health: query.get("health").unwrap_or_default().into(),
            page: query.get("page").and_then(|it| it.parse().ok()).unwrap_or(1).max(1) - 1,
        }
    }

    pub fn link(&self, to: Address<'_>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match to {
            Address::Overview => &mut query,
            Address::Job(key) => query.append_pair("job", key),
            Address::Confirm { key, order } => {
                query.extend_pairs([("job", key), ("confirm", order)])
            }
        };
        let page = if self.page == 0 { String::new() } else { (self.page + 1).to_string() };
        let pairs = [("filter", &self.filter), ("health", &self.health), ("page", &page)];
        query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()));
        format!("?{}", query.finish())
    }
}
