//! Responses, with the headers that every one has, and the cookie that says what an order did.

use headers::{Cookie, HeaderMapExt};
use http::{HeaderMap, HeaderName, Response, StatusCode, header};
use maud::Markup;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const NOTICE_COOKIE: &str = "elect_notice";
/// Each byte may be spelt as three, and a browser drops a cookie of over 4,096.
const MAX_NOTICE_BYTES: usize = 1200;

pub(crate) type PageResponse = Response<String>;

pub(crate) fn text(code: StatusCode, body: impl Into<String>) -> PageResponse {
    Response::builder()
        .status(code)
        .header(header::CONTENT_TYPE, "text/plain; charset=utf-8")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        // With `no-referrer` a form's `Origin` is `null`, and its order would be refused.
        .header(header::REFERRER_POLICY, "same-origin")
        .body(body.into())
        .expect("headers in plain ASCII")
}

/// `render` gets the nonce that its style and script must carry. The browser runs no others, and
/// lets no other site put the page's buttons in a frame.
pub(super) fn html(code: StatusCode, render: impl FnOnce(&str) -> Markup) -> PageResponse {
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    let policy = format!(
        "default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
    );
    let page = with_header(text(code, render(&nonce)), header::CONTENT_SECURITY_POLICY, &policy);
    with_header(page, header::CONTENT_TYPE, "text/html; charset=utf-8")
}

/// Ends an order, so that a reload does not repeat it. The notice goes in a cookie: in the address,
/// a link could make the page say anything, and in memory another replica would lack it.
pub(super) fn redirect(to: &str, mut notice: String) -> PageResponse {
    if let Some((end, _)) = notice.char_indices().find(|(at, _)| *at >= MAX_NOTICE_BYTES) {
        notice.replace_range(end.., "…");
    }
    let response = with_header(text(StatusCode::SEE_OTHER, ""), header::LOCATION, to);
    with_notice(response, &notice, 30)
}

pub(super) fn find_notice(request: &HeaderMap) -> Option<String> {
    let cookies = request.typed_get::<Cookie>()?;
    Some(percent_decode_str(cookies.get(NOTICE_COOKIE)?).decode_utf8_lossy().into_owned())
}

/// With 0 `seconds`, the browser drops the notice that it has.
pub(super) fn with_notice(response: PageResponse, notice: &str, seconds: u32) -> PageResponse {
    let value = utf8_percent_encode(notice, NON_ALPHANUMERIC);
    let cookie = format!("{NOTICE_COOKIE}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict");
    with_header(response, header::SET_COOKIE, &cookie)
}

pub(crate) fn with_header(mut response: PageResponse, name: HeaderName, to: &str) -> PageResponse {
    response.headers_mut().insert(name, to.parse().expect("a header in plain ASCII"));
    response
}
