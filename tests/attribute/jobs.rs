//! Every shape of function that the attribute goes on. Pedantic clippy lints what it generates
//! here, so this file allows nothing.

use std::error::Error;
use std::fmt::Display;
use std::sync::Arc;

use async_trait::async_trait;
use elect_runtime::{current, single_node};
use tokio::task::yield_now;

/// The key of the run in progress, which shows that the caller is inside an election.
async fn key() -> Option<String> {
    yield_now().await;
    current().map(|run| run.key().to_owned())
}

#[single_node(key = "shape:empty")]
pub async fn empty() {}

#[single_node(key = "shape:free")]
pub async fn free() -> Option<String> {
    key().await
}

#[rustfmt::skip]
#[single_node(key = "shape:one-line")]
pub async fn one_line() -> Option<String> { key().await }

#[single_node(key = "shape:item-first", ttl = 5, once_per = "1h", timeout = 0.5, takeover)]
pub async fn item_first() -> Option<u8> {
    const ANSWER: u8 = 42;
    yield_now().await;
    Some(ANSWER)
}

#[single_node(key = "shape:diverges")]
pub async fn diverges() {
    loop {
        yield_now().await;
    }
}

#[single_node(key = "shape:generic:{id}")]
pub async fn generic<T, const N: usize>(id: T, _unused: [u8; N]) -> Option<(T, usize)>
where
    T: Display,
{
    Some((id, N))
}

#[single_node(key = "shape:borrows")]
pub async fn borrows<'a>(text: &'a str, separator: &str) -> Option<&'a str> {
    text.split(separator).next()
}

#[single_node(key = "shape:opaque:{id}")]
pub async fn opaque(id: impl Display) -> Option<impl Display> {
    Some(format!("<{id}>"))
}

#[single_node(key = "shape:patterns:{a}:{b}")]
pub async fn patterns(
    (a, _): (u8, u8),
    &[b]: &[u8; 1],
    mut sum: u8,
    #[cfg(any())] absent: Missing,
    _: bool,
) -> Option<u8> {
    sum += a + b;
    Some(sum)
}

/// # Errors
/// If `text` is not a number.
#[single_node(key = "shape:coerces")]
pub async fn coerces(text: &str) -> Result<Option<Box<dyn Display>>, Box<dyn Error>> {
    if text.is_empty() {
        return Ok(Some(Box::new("nothing")));
    }
    let number: u8 = text.parse()?;
    Ok(Some(Box::new(number)))
}

#[single_node(key = "shape:outer")]
pub async fn nested() -> Option<(String, String)> {
    #[single_node(key = "shape:inner")]
    async fn inner() -> Option<String> {
        key().await
    }

    Some((inner().await?, key().await?))
}

#[single_node(key = "shape:above")]
#[tracing::instrument]
pub async fn above_instrument(id: u8) -> Option<String> {
    key().await
}

#[tracing::instrument]
#[single_node(key = "shape:below")]
pub async fn below_instrument(id: u8) -> Option<String> {
    key().await
}

#[derive(Debug, Default)]
pub struct Service {
    pub region: u8,
    pub runs: u8,
}

impl Service {
    #[single_node(key = "shape:associated")]
    pub async fn associated() -> Option<Self> {
        Some(Self::default())
    }

    #[single_node(key = "shape:shared:{self.region}")]
    pub async fn shared(&self) -> Option<String> {
        key().await
    }

    #[single_node(key = "shape:exclusive:{self.region}")]
    pub async fn exclusive(&mut self) {
        self.runs += 1;
    }

    #[single_node(key = "shape:owned:{self.region}")]
    pub async fn owned(mut self) -> Option<Self> {
        self.runs += 1;
        Some(self)
    }

    #[single_node(key = "shape:counted:{self.region}")]
    pub async fn counted(self: Arc<Self>) -> Option<u8> {
        Some(self.runs)
    }
}

pub(crate) trait Native {
    async fn required(&self) -> Option<String>;

    #[single_node(key = "shape:native-default")]
    async fn provided(&self) -> Option<String> {
        key().await
    }
}

impl Native for Service {
    #[single_node(key = "shape:native:{self.region}")]
    async fn required(&self) -> Option<String> {
        key().await
    }
}

#[async_trait]
pub trait Boxed: Sync {
    async fn count(&mut self, step: String) -> anyhow::Result<()>;

    async fn traced(&self) -> Option<String>;

    #[single_node(key = "shape:boxed-default")]
    async fn by_default(&self) {
        yield_now().await;
    }
}

#[async_trait]
impl Boxed for Service {
    #[single_node(key = "shape:boxed:{self.region}:{step}")]
    async fn count(&mut self, step: String) -> anyhow::Result<()> {
        self.runs += step.parse::<u8>()?;
        Ok(())
    }

    #[tracing::instrument]
    #[single_node(key = "shape:boxed-traced")]
    async fn traced(&self) -> Option<String> {
        key().await
    }
}

macro_rules! from_fragments {
    ($name:ident, $key:literal, $ttl:expr, $sticky:literal, $body:block) => {
        #[single_node(key = $key, ttl = $ttl, sticky = $sticky)]
        pub async fn $name(id: u8) -> Option<String> $body
    };
}
from_fragments!(fragments, "shape:fragments:{id}", "1m", true, { key().await });

macro_rules! from_options {
    ($name:ident($parameter:ident), $($option:meta),*) => {
        #[single_node($($option),*)]
        pub async fn $name($parameter: u8) -> Option<String> {
            key().await
        }
    };
}
from_options!(options(id), key = "shape:options:{id}", ttl = 0.5, takeover);

macro_rules! from_item {
    ($key:expr, $item:item) => {
        #[single_node(key = $key)]
        $item
    };
}
from_item!(
    "shape:item:{id}",
    pub async fn item(id: u8) -> Option<String> {
        key().await
    }
);
