//! Follows the primary that Sentinels name.
//!
//! A deposed primary goes on serving for seconds, and what it takes after the promotion is lost.
//! So an answer counts only if the Sentinels still name its server, and report no failover.

mod report;
mod survey;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{select_ok, try_join};
use tokio::time::sleep;

use self::report::Verdict;
use self::survey::Survey;
use super::connection::Connection;
use super::dial::Dialer;
use super::errors;
use super::link::Link;
use super::request::Request;
use super::settings::Address;
use crate::error::{Cause, StoreError};
use crate::lock;

const FAILOVER_POLL: Duration = Duration::from_millis(25);

pub(super) struct Sentinels {
    survey: Arc<Survey>,
    dialer: Arc<Dialer>,
    /// The servers of the last verdict that named any.
    named: Mutex<Vec<Arc<Link>>>,
    /// The one of them in use, until a verdict casts doubt on it.
    primary: Mutex<Option<Arc<Link>>>,
}

impl Sentinels {
    pub fn new(
        addresses: &[Address],
        service: &str,
        to_sentinel: Dialer,
        to_primary: Dialer,
    ) -> Arc<Self> {
        Arc::new(Self {
            survey: Survey::new(addresses, service, to_sentinel),
            dialer: Arc::new(to_primary),
            named: Mutex::default(),
            primary: Mutex::default(),
        })
    }

    pub async fn send<R: Request>(&self, request: &R) -> Result<R::Answer, StoreError> {
        let connection = self.connection().await?;
        let answer = async { request.send(&connection, false).await.map_err(StoreError::from) };
        if !R::WRITES {
            return Ok(try_join(answer, self.confirm(&connection.address)).await?.0);
        }
        // Afterwards, so that the write came before any failover began, however long it took.
        let answer = answer.await?;
        let confirmation = self.confirm(&connection.address).await;
        confirmation.map_err(|error| StoreError::new(Cause::NoAnswer, error))?;
        Ok(answer)
    }

    pub async fn connection(&self) -> Result<Arc<Connection>, StoreError> {
        let open = lock(&self.primary).as_ref().and_then(|primary| primary.open());
        match open {
            Some(connection) => Ok(connection),
            None => self.find_primary().await?.connection().await,
        }
    }

    /// Waits for any failover to end.
    pub async fn find_primary(&self) -> Result<Arc<Link>, StoreError> {
        let addresses = loop {
            match self.survey.verdict().await? {
                Verdict::Primary(addresses) => break addresses,
                Verdict::FailingOver => sleep(FAILOVER_POLL).await,
            }
        };
        let dials = self.links_to(addresses).into_iter().map(|link| {
            Box::pin(async move {
                match link.connection().await {
                    Ok(_) => Ok(link),
                    Err(error) => Err(errors::at(format!("the primary {}", link.address), &error)),
                }
            })
        });
        let (primary, _) = select_ok(dials).await?;
        *lock(&self.primary) = Some(primary.clone());
        Ok(primary)
    }

    fn links_to(&self, addresses: Vec<Address>) -> Vec<Arc<Link>> {
        let mut named = lock(&self.named);
        let link = |address| match named.iter().find(|link| link.address == address) {
            Some(known) => known.clone(),
            None => Arc::new(Link::new(address, self.dialer.clone())),
        };
        *named = addresses.into_iter().map(link).collect();
        named.clone()
    }

    async fn confirm(&self, address: &Address) -> Result<(), StoreError> {
        let error = match self.survey.verdict().await {
            Ok(Verdict::Primary(named)) if named.contains(address) => return Ok(()),
            Ok(_) => StoreError::new(Cause::Unreachable, "the Sentinels are changing the primary"),
            Err(error) => error,
        };
        lock(&self.primary).take_if(|primary| primary.address == *address);
        Err(error)
    }
}
