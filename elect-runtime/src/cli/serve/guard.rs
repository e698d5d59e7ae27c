//! Who may see the page that `elect serve` serves.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use headers::authorization::{Authorization, Basic};
use headers::{HeaderMapExt, Host};
use http::header::{HOST, ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderMap, Response, StatusCode, Uri};
use subtle::ConstantTimeEq;

use crate::web::response::{text, with_header};

pub(super) struct Doorkeeper {
    /// In lower case.
    names: Vec<String>,
    /// Those of `--host`.
    proxies: Vec<String>,
    password: Option<String>,
}

impl Doorkeeper {
    pub fn new(own_name: String, proxies: Vec<String>, password: Option<String>) -> Self {
        let machine = gethostname::gethostname().to_string_lossy().to_lowercase();
        let names = [own_name, "localhost".into(), machine].into_iter().chain(proxies.clone());
        Self { names: names.collect(), proxies, password }
    }

    /// Over plain HTTP the page takes an order only if `Origin` is `Host`, which nginx rewrites. So an
    /// `Origin` that is a proxy's name is taken off. A browser's `Sec-Fetch-Site` still counts.
    pub fn vouch(&self, headers: &mut HeaderMap) {
        let origin = headers.get(ORIGIN).and_then(|it| host_name(it.to_str().ok()?).ok());
        if origin.is_some_and(|origin| self.proxies.contains(&origin)) {
            headers.remove(ORIGIN);
        }
    }

    /// `own_address` is the one that the client connected to.
    pub fn refusal(&self, headers: &HeaderMap, own_address: IpAddr) -> Option<Response<String>> {
        let is_own = headers.typed_get().is_some_and(|host| self.is_own(&host, own_address));
        // A browser always names a host. HAProxy's check does not.
        if headers.contains_key(HOST) && !is_own {
            let advice = "This server does not answer to that host name: add it with --host.\n";
            return Some(text(StatusCode::MISDIRECTED_REQUEST, advice));
        }
        let password = self.password.as_ref()?.as_bytes();
        let login = headers.typed_get::<Authorization<Basic>>();
        if login.is_some_and(|login| login.password().as_bytes().ct_eq(password).into()) {
            return None;
        }
        let advice = "Log in with any user name, and the password in the server's file.\n";
        let challenge = r#"Basic realm="elect", charset="UTF-8""#;
        Some(with_header(text(StatusCode::UNAUTHORIZED, advice), WWW_AUTHENTICATE, challenge))
    }

    /// If evil.example made its name resolve to this address, a browser would let that site read
    /// the page. The port is not compared, as a tunnel changes it.
    fn is_own(&self, host: &Host, own_address: IpAddr) -> bool {
        let name = normal(host.hostname());
        let address = name.parse::<IpAddr>();
        self.names.contains(&name)
            || address.is_ok_and(|it| it.is_loopback() || it == own_address.to_canonical())
    }
}

/// The host of `example.com`, `example.com:8080` or `https://example.com/`.
pub(super) fn host_name(text: &str) -> Result<String, String> {
    let host = text.trim().parse::<Uri>().ok().and_then(|uri| uri.host().map(normal));
    host.filter(|host| !host.contains(['*', ',']))
        .ok_or_else(|| "write one host name, such as jobs.example.com".into())
}

fn normal(host: &str) -> String {
    host.trim_matches(['[', ']', '.']).to_lowercase()
}

/// The one line of the file that `flag` names, less the line ending and byte order mark that editors add.
pub(super) fn read_secret(flag: &str, file: &Path) -> Result<String, String> {
    // The path is not shown, as it may be the secret itself.
    let text = fs::read_to_string(file)
        .map_err(|error| format!("cannot read the file that {flag} names: {error}"))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(format!("the file that {flag} names is empty")),
        secret if secret.contains('\n') => {
            Err(format!("the file that {flag} names has several lines: write only one"))
        }
        secret => Ok(secret.to_owned()),
    }
}

pub(super) fn check_exposure(address: SocketAddr, is_login_settled: bool) -> Result<(), String> {
    if is_login_settled || address.ip().to_canonical().is_loopback() {
        return Ok(());
    }
    Err(format!(
        "other hosts can reach {address}: add --password-file FILE, or --no-login to let anyone in"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_needs_no_word_about_a_login() {
        let allowed = |address: &str| {
            [false, true].map(|settled| check_exposure(address.parse().unwrap(), settled).is_ok())
        };
        assert_eq!(["127.0.0.1:1", "[::1]:1"].map(allowed), [[true, true]; 2]);
        assert_eq!(["0.0.0.0:1", "[::]:1", "192.0.2.1:1"].map(allowed), [[false, true]; 3]);
    }

    #[test]
    fn the_address_that_was_connected_to_is_its_own_and_no_other() {
        let guard = Doorkeeper::new("localhost".into(), Vec::new(), None);
        let is_own = |host: &'static str| {
            let host = http::uri::Authority::from_static(host).into();
            guard.is_own(&host, "::ffff:192.0.2.1".parse().unwrap())
        };
        assert_eq!(["192.0.2.1:80", "[::1]:80", "192.0.2.2:80"].map(is_own), [true, true, false]);
    }
}
