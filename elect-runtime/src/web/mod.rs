//! A status page to mount in your own router. It needs the feature `web`. See [`StatusPage`].

mod address;
pub(crate) mod listing;
mod metrics;
pub(crate) mod reads;
pub(crate) mod response;
mod routes;
mod view;

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode};
use http_body::Body;
use tower::{BoxError, Layer, Service, service_fn};
use tower_http::csrf::CsrfLayer;

use self::routes::PageServer;
use crate::{Elector, Health};

/// The status page, as a `tower::Service`. `elect serve` serves the same.
///
/// **It has no login.** Mount it behind yours, since it shows keys, errors and checkpoints.
///
/// ```
/// use elect_runtime::web::StatusPage;
///
/// # let elector = elect_runtime::Elector::builder().store(elect_runtime::MemoryStore::new()).build()?;
/// let page = StatusPage::new(elector).allow_orders();
/// let app: axum::Router = axum::Router::new().nest_service("/admin/jobs", page);
/// # Ok::<(), elect_runtime::Error>(())
/// ```
///
/// | Path | Has |
/// |---|---|
/// | `/` | The counts by [`Health`], and the jobs, with faults first |
/// | `/?job=KEY` | A job's schedule, runs, errors and missed ticks, and its orders |
/// | `/health` | 200 or 503, as `elect health` would exit, with the first 100 faults as text. It takes `key` (any number), `prefix` and `grace` in the query. |
/// | `/metrics` | For Prometheus: jobs by health, and each template's faults, lateness and last success |
///
/// The router must take its prefix off the path, as `nest_service` does. Links are relative, and the
/// page needs no script and nothing from another host.
///
/// # Load and limits
///
/// Clones share what they have read, so more viewers make no more load:
///
/// - The list of jobs is kept for 2 s, or for ten times as long as it took to read. A long one is read
///   ahead of need, until nobody has asked for 5 minutes.
/// - No answer says that all is well unless the store has answered in the last 10 s, and the list is
///   under a minute old, or under three times as old as it takes to read.
/// - Single jobs are read one at a time, at most 50 in a second, and each is kept for 1 s.
/// - A request has 20 s, a query of 16 KiB and a body of 4 KiB.
#[derive(Clone)]
#[must_use]
pub struct StatusPage(Arc<PageServer>);

impl StatusPage {
    /// A page for the jobs in this elector's store and namespace. It only reads.
    pub fn new(elector: Elector) -> Self {
        Self(Arc::new(PageServer::new(elector, Health::DEFAULT_GRACE, false)))
    }

    /// Lets every viewer pause, resume, trigger, release, dismiss and forget jobs.
    ///
    /// An order is a POST, and is refused if the browser says that it comes from another site. Over
    /// plain HTTP that is judged by `Origin` and `Host`, so a proxy must pass both on unchanged.
    pub fn allow_orders(self) -> Self {
        Self(Arc::new(PageServer::new(self.0.elector.clone(), self.0.settings.grace, true)))
    }

    /// The grace of [`Status::health`](crate::Status::health). The default is 5 minutes.
    pub fn grace(self, grace: Duration) -> Self {
        Self(Arc::new(PageServer::new(
            self.0.elector.clone(),
            grace,
            self.0.settings.allows_orders,
        )))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn reads(&self) -> Arc<reads::Reads> {
        Arc::clone(&self.0.reads)
    }
}

impl<B> Service<Request<B>> for StatusPage
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<String>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<String>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let server = Arc::clone(&self.0);
        let refuse = move |_| {
            let reason = "It came from another site. Give it on this page.";
            server.problem(StatusCode::FORBIDDEN, "The order was refused", reason)
        };
        let answer = service_fn(|request| Arc::clone(&self.0).answer(request).map(Ok));
        Box::pin(CsrfLayer::new().with_rejection_response(refuse).layer(answer).call(request))
    }
}

impl fmt::Debug for StatusPage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatusPage")
            .field("grace", &self.0.settings.grace)
            .field("allows_orders", &self.0.settings.allows_orders)
            .finish_non_exhaustive()
    }
}
