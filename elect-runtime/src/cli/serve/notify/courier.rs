//! Posts messages, one at a time, on a thread of its own. No error has the URL, which is a secret.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use http::Uri;
use http::header::RETRY_AFTER;
use serde_json::Value;
use tokio::sync::Notify;
use ureq::Agent;
use ureq::tls::{Certificate, TlsConfig};
use url::Url;

use super::rule::{Delivery, LONGEST_WAIT};
use crate::cli::output::complain;
use crate::lock;
use crate::record::time::{MINUTE, Micros, SECOND};
use crate::store::tls::provider;

const PATIENCE: Duration = Duration::from_secs(10);

/// Where messages go.
#[derive(Clone)]
pub(in crate::cli::serve) struct Webhook {
    agent: Agent,
    url: Uri,
}

pub(super) struct Courier {
    webhook: Webhook,
    delivery: Arc<Mutex<Option<Delivery>>>,
    /// Wakes a waiter when a POST has ended.
    pub returned: Arc<Notify>,
    failures_in_a_row: u32,
}

impl Webhook {
    pub fn new(url: &str) -> Result<Self, &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.and_then(|url| url.as_str().parse().ok());
        let url = url.ok_or("the file that --notify-file names has no http:// or https:// URL")?;
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
        let config = Agent::config_builder()
            .tls_config(tls.root_certs(roots.into()).build())
            .timeout_global(Some(PATIENCE))
            .http_status_as_error(false)
            // A redirect turns a POST into a GET, whose success would pass for a delivery.
            .max_redirects(0);
        Ok(Self { agent: config.build().new_agent(), url })
    }

    /// Fails with the reason, and the wait that the receiver asks for.
    fn post(&self, message: &Value) -> Result<(), (String, Option<Micros>)> {
        let request = self.agent.post(&self.url).content_type("application/json");
        let answer = request.send(message.to_string()).map_err(|error| match error {
            ureq::Error::BadUri(_) => ("the URL cannot be used".into(), None),
            error => (error.to_string(), None),
        })?;
        if answer.status().is_success() {
            return Ok(());
        }
        let wait = answer.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let reason = format!("the receiver answered {}", answer.status());
        Err((reason, wait.map(|seconds| SECOND.saturating_mul(seconds).min(LONGEST_WAIT))))
    }
}

impl Courier {
    pub fn new(webhook: Webhook) -> Self {
        Self { webhook, delivery: Arc::default(), returned: Arc::default(), failures_in_a_row: 0 }
    }

    pub fn send(&self, ticket: Micros, message: Value) {
        let (webhook, delivery, returned) =
            (self.webhook.clone(), self.delivery.clone(), self.returned.clone());
        let backoff = (SECOND << self.failures_in_a_row.min(6)).min(MINUTE);
        // Not one of tokio's threads, for which a shutdown would wait.
        thread::spawn(move || {
            let retry_in = webhook.post(&message).err().map(|(reason, asked)| {
                complain(format_args!("a message was not sent, and will be tried again: {reason}"));
                backoff.max(asked.unwrap_or(0))
            });
            *lock(&delivery) = Some(Delivery { ticket, retry_in });
            returned.notify_one();
        });
    }

    /// What came of the last message, once that is known.
    pub fn delivery(&mut self) -> Option<Delivery> {
        let delivery = lock(&self.delivery).take()?;
        self.failures_in_a_row = delivery.retry_in.map_or(0, |_| self.failures_in_a_row + 1);
        Some(delivery)
    }
}
