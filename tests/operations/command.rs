//! What holds for every command of `elect`.

use std::io;

use elect_harness::{Server, Setup};
use elect_runtime::Elector;

use crate::programs::{elect, elect_json, program, run};
use crate::support::{MINIMAL_ACL, column, hang, job, node, succeed};

#[tokio::test]
async fn the_librarys_variables_apply_and_flags_override_them() {
    let server = Server::start();
    for namespace in ["elect", "billing"] {
        let builder = Elector::builder().url(server.url()).namespace(namespace);
        succeed(&builder.build().unwrap(), &job(&format!("in-{namespace}"))).await;
    }
    let list = |url: &str, namespace, flags: &[&str]| {
        let mut command = program("elect");
        command.envs([("ELECT_REDIS_URL", url), ("ELECT_NAMESPACE", namespace)]);
        let output = run(command.args(flags).args(["list", "--json"])).succeeded();
        column(&output.json(), "/key").concat()
    };
    let url = server.url();
    assert_eq!(list(&url, "billing", &[]), "in-billing");
    assert_eq!(list(&url, "", &[]), "in-elect");
    let flags = ["--url", &url, "--namespace", "elect"];
    assert_eq!(list("not a URL", "billing", &flags), "in-elect");
}

#[test]
fn with_no_url_the_error_names_the_variable() {
    run(program("elect").arg("list")).assert_failed_with("ELECT_REDIS_URL is not set");
}

#[test]
fn a_store_that_is_down_gives_exit_code_1_and_a_usage_error_2() {
    let mut server = Server::start();
    server.stop();
    let address = server.address().to_string();
    for arguments in [&["list"][..], &["show", "a"], &["release", "a", "--json"]] {
        elect(&server.url(), arguments).assert_failed_with(&address);
    }
    for arguments in [&[][..], &["show"], &["lst"]] {
        assert_eq!(elect(&server.url(), arguments).code, Some(2));
    }
}

#[tokio::test]
async fn a_mistyped_key_is_an_error_and_makes_no_record() {
    let server = Server::start();
    succeed(&node(&server.url(), "a"), &job("report")).await;
    for command in ["show", "release"] {
        elect(&server.url(), &[command, "reprot"])
            .assert_failed_with("no job has the key `reprot`");
        elect(&server.url(), &[command, "re port"]).assert_failed_with("white space");
    }
    assert_eq!(server.records().len(), 1);
}

#[test]
fn no_password_is_printed() {
    let server = Server::start_with(Setup::new().password("right"));
    let url = format!("redis://:hunter2@{}", server.address());
    let malformed = format!("redis://:hunter2#@{}", server.address());
    let (flag, misspelt) = (format!("--url={url}"), format!("--ulr={url}"));
    for arguments in [
        &["--help"][..],
        &["list", "--help"],
        &["list"],
        &["check", "--json"],
        &["show", "report", &flag],
        &["list", "--url", &malformed],
        &["list", &misspelt],
        &["list", &url],
        &[&url, "list"],
    ] {
        let output = elect(&url, arguments);
        let printed = output.stdout + &output.stderr;
        assert!(!printed.is_empty(), "{arguments:?}");
        assert!(!printed.contains("hunter2"), "{printed}");
    }
}

#[tokio::test]
async fn control_characters_from_redis_are_escaped() {
    let server = Server::start();
    let key = r#"o'neil\"नमस्ते""#;
    let _run = hang(&node(&server.url(), "a"), &job(key)).await;
    let name = "a\u{1b}[2J\t\n\u{9b}";
    crate::support::edit_state(&server, key, &[("/latest/node", &format!("{name} (id)"))]);
    server.run(&["HSET", "elect:\u{7}bell", "colour", "blue"]);

    for arguments in [&["list"][..], &["show", key], &["release", key]] {
        let text = elect(&server.url(), arguments).succeeded().stdout;
        assert!(text.contains(r"a\u{1b}[2J\t\n\u{9b}"), "{text}");
        assert!(text.contains(key), "{text}");
        let json = elect(&server.url(), &[arguments, &["--json"]].concat()).succeeded();
        let printed = text + &json.stdout;
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'));
    }
    let shown = elect_json(&server.url(), &["show", key]);
    assert_eq!(shown["holder"]["name"], name);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let server = Server::start();
    for arguments in [&["list"][..], &["check", "--json"], &["--help"]] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = program("elect");
        command.args(["--url", &server.url()]).args(arguments);
        let output = command.stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]));
    }
}

#[tokio::test]
async fn every_command_works_with_the_documented_rights() {
    let rights = format!("{MINIMAL_ACL} +scan +info");
    let server = Server::start_with(Setup::new().user("jobs", "secret", &rights));
    let _run = hang(&node(&server.url(), "a"), &job("report")).await;
    let json = |arguments: &[&str]| elect_json(&server.url(), arguments);

    assert_eq!(json(&["list"])[0]["state"], "running");
    for verb in ["pause", "trigger", "resume"] {
        assert_eq!(json(&[verb, "report"])["key"], "report");
    }
    assert_eq!(json(&["release", "report"])["released"]["node"]["name"], "a");
    assert_eq!(json(&["show", "report"])["state"], "releasing");
    assert!(!column(&json(&["check"]), "/level").contains(&"unknown"));
}
