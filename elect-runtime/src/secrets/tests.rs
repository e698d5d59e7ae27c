use super::Secrets;

fn given(arguments: &[&str], variables: &[(&str, &str)]) -> Secrets {
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
    Secrets::among(arguments.iter().map(Into::into), variables)
}

#[test]
fn what_stands_where_secrets_do_is_masked() {
    for (text, masked) in [
        ("no redis://app:hunter2@db:6379/0.", "no redis://***@db:6379/0."),
        ("postgres://app:a/b@c@db/app", "postgres://***@db/app"),
        ("https://ghp_abc@example.com/a", "https://***@example.com/a"),
        (
            "for url (https://example.com/a?sig=b&c=d): 403",
            "for url (https://example.com/a?***): 403",
        ),
        ("> authorization: Basic YTpi\n> Host: a", "> authorization: ***\n> Host: a"),
        (r#"{"Authorization": "Bearer a", "b": 1}"#, r#"{"Authorization": "***", "b": 1}"#),
        ("X-Api-Key: abc refused", "X-Api-Key: *** refused"),
        (r#"Login { password: "a\"b", user: "c" }"#, r#"Login { password: "***", user: "c" }"#),
        ("host=db password='a b' user=c", "host=db password='***' user=c"),
        ("+ PGPASSWORD=é pg_dump", "+ PGPASSWORD=*** pg_dump"),
        ("+ /bin/mysqldump -uroot -pabc app", "+ /bin/mysqldump -uroot -p*** app"),
        ("+ vault --token abc read", "+ vault --token *** read"),
    ] {
        assert_eq!(given(&[], &[]).mask(text), masked);
        assert_eq!(given(&[], &[]).mask(masked), masked);
    }
}

#[test]
fn a_secret_that_was_given_is_masked_wherever_it_stands() {
    let by_argument = [
        &["tool", "--password", "open sesame"][..],
        &["tool", "--api-key=open sesame"],
        &["env", "PGPASSWORD=open sesame", "psql"],
        &["sh", "-c", "cd /; MYSQL_PWD='open sesame' mysql"],
        &["sh", "-c", "redis-cli -a 'open sesame' save"],
        &["sh", "-c", "curl -u 'bob:open sesame' example.com"],
        &["psql", "postgres://app:open%20sesame@db/app"],
    ];
    let by_variable = [
        ("DB_PASS", "open sesame"),
        ("github_token", "open sesame"),
        ("CLIENT_SECRET", "open sesame"),
        ("KEY", "first line\nopen sesame\nlast line"),
        ("DATABASE_URL", "postgres://db/app?password=open%20sesame&sslmode=require"),
    ];
    let all = by_argument.map(|it| given(it, &[])).into_iter();
    for (case, secrets) in all.chain(by_variable.map(|it| given(&[], &[it]))).enumerate() {
        assert_eq!(secrets.mask("<open sesame> is wrong"), "<***> is wrong", "case {case}");
    }
    let overlapping = given(&[], &[("A_KEY", "abcdef"), ("B_KEY", "defghi")]);
    assert_eq!(overlapping.mask("abcdefghi!"), "***!");
}

#[test]
fn ordinary_text_is_left_as_it_is() {
    let secrets = given(
        &["elect", "run", "--key", "ledger", "--", "psql", "-p", "5432", "--no-password", "books"],
        &[("ELECT_KEY", "ledger"), ("TOKEN_RETRIES", "3"), ("PWD", "/srv"), ("USE_KEYS", "true")],
    );
    for text in [
        "no such ledger in books at /srv, port 5432: exited with 3, which is true",
        "invalid token: expired",
        "Key (id)=(7) already exists, key=ledger",
        "mail bob@example.com, or see https://example.com/@bob",
    ] {
        assert_eq!(secrets.mask(text), text);
    }
}

#[test]
fn any_text_can_be_masked() {
    let pieces = ["://", "@", "?", "=", ":", "\"", "'", "\\", " ", "\n", "é", "\u{2003}", "--pass"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let noise: String = (0..12).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let secrets = given(&[&noise], &[("TOKEN", "hunter2")]);
        assert!(!secrets.mask(&format!("{noise}hunter2{noise}")).contains("hunter2"), "{noise:?}");
    }
}
