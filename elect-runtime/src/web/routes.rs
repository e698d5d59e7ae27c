//! Finds the answer to a request.

use std::iter::once;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use http::{Method, Request, StatusCode, header};
use http_body::Body;
use http_body_util::{BodyExt, Limited};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tower::BoxError;

use super::address::{Address, Form, Selection};
use super::listing::Listing;
use super::metrics;
use super::reads::Reads;
use super::response::{self, PageResponse};
use super::view::{self, Notice, PageSettings, View, job, overview, question};
use crate::error::StoreError;
use crate::operator::health::{HealthQuery, HealthReport};
use crate::operator::order::Order;
use crate::operator::words::escape;
use crate::operator::{known, look_up};
use crate::{Cause, Elector, Error};

/// A key has up to 4,096 bytes, and a link may spell each as three.
const MAX_QUERY_BYTES: usize = 16 * 1024;
const MAX_BODY_BYTES: usize = 4 * 1024;
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// Prometheus gives up after 10 s.
const MONITOR_TIME_LIMIT: Duration = Duration::from_secs(8);
const MOST_FAULTS_AS_TEXT: usize = 100;

pub(super) struct PageServer {
    pub elector: Elector,
    pub settings: PageSettings,
    pub reads: Arc<Reads>,
    /// Orders go one at a time, so that they cannot crowd out the elector's own requests.
    order_turn: Mutex<()>,
}

impl PageServer {
    pub fn new(elector: Elector, grace: Duration, allows_orders: bool) -> Self {
        let reads = Arc::new(Reads::new(elector.clone(), grace));
        let settings = PageSettings {
            namespace: elector.namespace().into(),
            grace,
            allows_orders,
            selection: Selection::default(),
        };
        Self { elector, settings, reads, order_turn: Mutex::default() }
    }

    pub async fn answer(
        self: Arc<Self>,
        request: Request<impl Body<Error: Into<BoxError>>>,
    ) -> PageResponse {
        let (head, body) = request.into_parts();
        timeout(TIME_LIMIT, self.route(&head, body)).await.unwrap_or_else(|_| {
            let reason = "The store or the network is slow. If you gave an order, \
                          look at the job before you give it again.";
            let again = format!("?{}", head.uri.query().unwrap_or_default());
            let view = view::problem("That took too long", reason);
            // After an order the advice must stay.
            let view = if head.method == Method::GET { view.refreshed_from(again) } else { view };
            self.render(StatusCode::SERVICE_UNAVAILABLE, &view, None)
        })
    }

    async fn route(&self, request: &Parts, body: impl Body<Error: Into<BoxError>>) -> PageResponse {
        let query = request.uri.query().unwrap_or_default();
        if query.len() > MAX_QUERY_BYTES {
            let reason = "Its query may have 16 KiB.";
            return self.problem(StatusCode::URI_TOO_LONG, "The address is too long", reason);
        }
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let Ok(form) = body.map(|body| Form::parse(&body.to_bytes())) else {
            let (title, reason) =
                ("The request cannot be read", "Its body was cut off, or has over 4 KiB.");
            return self.problem(StatusCode::PAYLOAD_TOO_LARGE, title, reason);
        };
        let query = Form::parse(query.as_bytes());
        let only_reads = matches!(request.method, Method::GET | Method::HEAD);
        let settings = PageSettings { selection: Selection::of(&query), ..self.settings.clone() };
        match (request.uri.path(), Address::of(&query)) {
            // HAProxy asks with OPTIONS by default.
            ("/health" | "/health/", _) if only_reads || request.method == Method::OPTIONS => {
                self.health(&query).await
            }
            ("/metrics", _) if only_reads => {
                let list = self.list_for_monitor().await;
                let text = list.map_or_else(|_| metrics::up(false), |list| list.metrics.clone());
                response::text(StatusCode::OK, text)
            }
            ("/" | "", address) if only_reads && query.get("order").is_none() => {
                self.page(&settings, address, request).await
            }
            ("/" | "", Address::Job(key)) if request.method == Method::POST => {
                self.order(&settings, key, &form).await
            }
            ("/" | "" | "/health" | "/health/", _) => {
                let reason = "Give an order with a button on a job's page.";
                let page =
                    self.problem(StatusCode::METHOD_NOT_ALLOWED, "Nothing was changed", reason);
                response::with_header(page, header::ALLOW, "GET, HEAD, POST")
            }
            (path, _) => {
                // A link is only a query, so from `/a/b` it needs `./../` to reach the page.
                let root = format!("./{}", "../".repeat(path.matches('/').count().max(1) - 1));
                let view = view::problem("There is no such page", "Check the address.");
                self.render(StatusCode::NOT_FOUND, &View { root, ..view }, None)
            }
        }
    }

    pub fn problem(&self, code: StatusCode, title: &str, reason: &str) -> PageResponse {
        self.render(code, &view::problem(title, reason), None)
    }

    async fn list_for_monitor(&self) -> Result<Arc<Listing>, Error> {
        let list = timeout(MONITOR_TIME_LIMIT, self.reads.list()).await;
        list.map_err(|_| StoreError::new(Cause::NoAnswer, "the jobs are still being read"))?
    }

    async fn health(&self, query: &Form) -> PageResponse {
        let grace = match query.get("grace").map(humantime::parse_duration).transpose() {
            Ok(grace) => grace.unwrap_or(self.settings.grace),
            Err(error) => {
                let reason = format!("`grace` is not a duration, such as 10m: {error}\n");
                return response::text(StatusCode::BAD_REQUEST, reason);
            }
        };
        let keys = query.all("key").map(str::to_owned).collect();
        let question = HealthQuery { keys, prefix: query.get("prefix").map(str::to_owned), grace };
        let report = match &self.list_for_monitor().await {
            Ok(list) => question.answer(&list.jobs, self.elector.namespace(), MOST_FAULTS_AS_TEXT),
            Err(error) => HealthReport::unreachable(error),
        };
        let faults = report.faults.iter().map(|fault| fault.cells().map(escape).join("  "));
        let body: String =
            once(escape(&report.summary)).chain(faults).map(|line| line + "\n").collect();
        let code = if report.healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        response::text(code, body)
    }

    async fn page(
        &self,
        settings: &PageSettings,
        address: Address<'_>,
        request: &Parts,
    ) -> PageResponse {
        let (code, view) = match self.view(settings, address).await {
            Ok(view) => (StatusCode::OK, view),
            Err(error) => (code_of(&error), view::failure(settings, &error, address)),
        };
        let notice = response::find_notice(&request.headers).map(Notice::Done);
        let page = self.render(code, &view, notice.as_ref());
        if notice.is_some() { response::with_notice(page, "", 0) } else { page }
    }

    async fn view(&self, settings: &PageSettings, address: Address<'_>) -> Result<View, Error> {
        let (key, order) = match address {
            Address::Overview => return Ok(overview::page(settings, &*self.reads.list().await?)),
            Address::Job(key) => (key, None),
            Address::Confirm { key, order } => (key, Some(order)),
        };
        let job = known(&self.elector, self.reads.job(key).await?)?;
        let question = order.and_then(|order| question::before(settings, &job, order, "").ok()?);
        Ok(question.unwrap_or_else(|| job::page(settings, &job, None)))
    }

    async fn order(&self, settings: &PageSettings, key: &str, form: &Form) -> PageResponse {
        if !self.settings.allows_orders {
            let reason = "This page only reads. Give the order with the `elect` command.";
            return self.problem(StatusCode::FORBIDDEN, "Orders are off", reason);
        }
        let _turn = self.order_turn.lock().await;
        let found = look_up(&self.elector, key).await;
        let job = match found.and_then(|job| known(&self.elector, job)) {
            Ok(job) => job,
            Err(error) => {
                let view = view::failure(settings, &error, Address::Job(key));
                return self.render(code_of(&error), &view, Some(&Notice::Refused(String::new())));
            }
        };
        let (name, tick) = (form.get("order").unwrap_or_default(), form.get("tick"));
        let stay =
            |code, notice| self.render(code, &job::page(settings, &job, tick), Some(&notice));
        let refuse = |reason: &str| stay(StatusCode::CONFLICT, Notice::Refused(reason.into()));
        let Some(order) = order_named(name, tick.unwrap_or_default()) else {
            return refuse("The page knows no such order.");
        };
        // A question may have stood on the screen for long, or be sent twice.
        if form.get("seen").is_some_and(|seen| seen != question::stamp(&job)) {
            return refuse(
                "Another run has started since you were asked, or the job has changed. \
                 If it runs often, pause it first.",
            );
        }
        match question::before(settings, &job, name, tick.unwrap_or_default()) {
            Err(reason) => return refuse(&reason),
            Ok(Some(question)) if form.get("seen").and(form.get("sure")).is_none() => {
                return self.render(StatusCode::OK, &question, None);
            }
            Ok(_) => {}
        }
        // Only the question before a forget has a box for `force`.
        let forgets = matches!(order, Order::Forget);
        let given = order.give(&self.elector, &job, forgets && form.get("force").is_some()).await;
        self.reads.note_order();
        match given {
            Ok(receipt) => {
                let next = if forgets { Address::Overview } else { Address::Job(key) };
                let words = receipt.lines.iter().map(String::as_str).chain(receipt.note);
                response::redirect(&settings.link(next), words.collect::<Vec<_>>().join(" "))
            }
            Err(error @ Error::Store { .. }) => {
                stay(code_of(&error), Notice::InDoubt(error.to_string()))
            }
            Err(error) => stay(code_of(&error), Notice::Refused(error.to_string())),
        }
    }

    fn render(&self, code: StatusCode, view: &View, notice: Option<&Notice>) -> PageResponse {
        response::html(code, |nonce| view.document(&self.settings, notice, nonce))
    }
}

fn order_named(name: &str, tick: &str) -> Option<Order> {
    Some(match name {
        "pause" => Order::Pause,
        "resume" => Order::Resume,
        "trigger" => Order::Trigger,
        "trigger-tick" => Order::TriggerTick(tick.to_owned()),
        "trigger-missed" => Order::TriggerMissed,
        "dismiss" => Order::Dismiss,
        "forget" => Order::Forget,
        "release" => Order::Release,
        _ => return None,
    })
}

fn code_of(error: &Error) -> StatusCode {
    match error {
        Error::UnknownJob { .. } | Error::InvalidJob { .. } => StatusCode::NOT_FOUND,
        Error::Refused { .. } => StatusCode::CONFLICT,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}
