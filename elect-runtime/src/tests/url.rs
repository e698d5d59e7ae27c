use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{pick, seeds};
use crate::store::login::{Login, Password};
use crate::store::redis::RedisStore;
use crate::store::redis::url::{self, RedisSettings};

fn parse(url: &str) -> Result<RedisSettings, String> {
    url::parse(url, false)
}

/// The user and the password that stand in the URL itself.
fn given(login: &Login) -> (Option<&str>, Option<&str>) {
    let password = if let Password::Given(text) = &login.password { Some(&**text) } else { None };
    (login.user.as_deref(), password)
}

/// All that a URL says, in a form that can be compared.
fn meaning(settings: &RedisSettings) -> impl PartialEq + std::fmt::Debug {
    let RedisSettings { deployment, db, login, sentinel_login, tls } = settings;
    let has_file = |login: &Login| matches!(login.password, Password::File(_));
    (deployment, db, [login, sentinel_login].map(|login| (given(login), has_file(login))), tls)
}

#[test]
fn urls_as_people_write_them_work() {
    for (url, deployment, db, user, password) in [
        (" redis://localhost\r\n", "localhost:6379", 0, None, None),
        ("REDIS://localhost:7000/", "localhost:7000", 0, None, None),
        ("valkey://:s3cr+t=:!@[::1]/2", "[::1]:6379", 2, None, Some("s3cr+t=:!")),
        ("redis://jobs:p%40ss@redis_1:1", "redis_1:1", 0, Some("jobs"), Some("p@ss")),
        ("redis://:@localhost", "localhost:6379", 0, None, None),
        ("rediss://localhost?ca=/etc/ca.pem", "localhost:6379", 0, None, None),
        (
            "unix:///run/my%20redis.sock?db=3&user=u&pass=a+b",
            "/run/my redis.sock",
            3,
            Some("u"),
            Some("a+b"),
        ),
        (
            "redis+sentinel://:pw@a, b:1/main/4?sentinel_pass=x",
            "a:26379,b:1/main",
            4,
            None,
            Some("pw"),
        ),
        ("rediss://jobs@db/1?password_file=/run/p#insecure", "db:6379", 1, Some("jobs"), None),
        ("redis://jobs:@db?password_file=/run/p", "db:6379", 0, Some("jobs"), None),
        ("unix:///s?user=jobs&password_file=/run/p", "/s", 0, Some("jobs"), None),
        ("valkeys+cluster://a,b:1/0", "a:6379,b:1", 0, None, None),
    ] {
        let settings = parse(url).unwrap();
        assert_eq!(
            (settings.deployment.to_string().as_str(), settings.db, given(&settings.login)),
            (deployment, db, (user, password)),
            "{url}"
        );
    }
}

#[test]
fn a_bad_url_is_refused_with_the_reason_and_without_the_password() {
    for (url, reason) in [
        ("", "no scheme"),
        (":hunter2@localhost:6379", "no scheme"),
        ("\"redis://:hunter2@localhost\"", "no quotes"),
        ("http://localhost", "unknown scheme"),
        ("redis://u:123#hunter2@localhost", "%23"),
        ("redis://u:123/hunter2@localhost", "%2F"),
        ("redis://u:hunter2?x@localhost", "%3F"),
        ("redis://u:a@hunter2@localhost", "%40"),
        ("redis://u:hunter2 x@localhost", "%20"),
        ("redis://u:hunter2%@localhost", "unescaped %"),
        ("redis://hunter2@localhost", ":password@host"),
        ("redis://u:hunter2", "bad host or port"),
        ("redis://", "no host"),
        ("redis://a,b", "several hosts"),
        ("redis://localhost/hunter2", "not a number"),
        ("redis://localhost?password=hunter2", "does not take"),
        ("redis://localhost?ca=ca.pem", "does not take"),
        ("rediss://localhost?cert=client.pem", "both `cert` and `key`"),
        ("unix://run/redis.sock", "unix:///path"),
        ("unix:///s?pass=a&hunter2", "%26"),
        ("unix:///s&pass=hunter2", "must follow a `?`"),
        ("redis+cluster://localhost,password=hunter2", "must follow a `?`"),
        ("unix:///s?user=u", "without `pass`"),
        ("unix:///s?db=1&db=2", "twice"),
        ("redis://u:hunter2@localhost?password_file=p", "both a password and `password_file`"),
        ("redis://:hunter2@localhost#insecure", "is for TLS"),
        ("rediss://:hunter2@localhost#secure", "%23"),
        ("rediss://localhost?ssl_cert_reqs=hunter2", "`none` or `required`"),
        ("rediss://localhost?ssl_cert_reqs=required#insecure", "keep one"),
        ("rediss://localhost?ca=ca.pem#insecure", "keep one"),
        ("redis://localhost?tls_server_name=db", "does not take"),
        ("redis+sentinel://a,b", "no service"),
        ("redis+cluster://a/1", "only database 0"),
        #[cfg(feature = "tls")]
        ("rediss://localhost?ca=missing.pem", "cannot read the Redis URL's `ca` file"),
        #[cfg(feature = "tls")]
        ("rediss://localhost?ca=Cargo.toml", "no PEM certificate"),
        #[cfg(feature = "tls")]
        ("rediss://localhost?tls_server_name=a%20b", "not a host name"),
        #[cfg(not(feature = "tls"))]
        ("rediss://localhost", "feature `tls`"),
        #[cfg(not(feature = "cluster"))]
        ("redis+cluster://localhost", "feature `cluster`"),
    ] {
        let error = RedisStore::new(url).unwrap_err().to_string();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{url}: {error}");
    }
}

#[test]
fn any_password_works_escaped_and_is_never_misread_or_shown_unescaped() {
    let pieces = [
        "hunter2", "123", "@", "/", "?", "#", ":", "%", " ", ",", "&", "=", "+", "é", "[", "\n",
        "://",
    ];
    for seed in seeds(2000) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let password: String = (0..rng.usize(1..6)).map(|_| pick(&mut rng, &pieces)).collect();
        let scheme = pick(&mut rng, &["redis", "redis+cluster"]);
        let url = |password: &str| format!("{scheme}://u:{password}@localhost");

        let escaped =
            parse(&url(&utf8_percent_encode(&password, NON_ALPHANUMERIC).to_string())).unwrap();
        assert_eq!(given(&escaped.login).1, Some(&*password), "ELECT_SEEDS={seed}");
        match parse(&url(&password)) {
            Ok(raw) if password.contains("%12") => assert_eq!(raw.deployment, escaped.deployment),
            Ok(raw) => assert_eq!(meaning(&raw), meaning(&escaped), "ELECT_SEEDS={seed}"),
            Err(error) => assert!(!error.contains("hunter2"), "ELECT_SEEDS={seed}: {error}"),
        }
    }
}
