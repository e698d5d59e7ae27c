//! A secret is neither stored nor printed, wherever it was typed.

use elect_harness::Server;

use super::{Folder, last_run};
use crate::programs::{elect, run};
use crate::support::{job, node};

#[test]
fn a_variable_in_place_of_the_program_is_not_stored_and_the_message_names_env() {
    let (server, folder) = (Server::start(), Folder::new());
    for (command, advice) in [
        (
            &["PGPASSWORD=hunter2", "pg_dump"][..],
            "`PGPASSWORD` is a variable, and no program: write `env`",
        ),
        (&["PIN=hunter2 pg_dump"], "write `env`"),
        (&["mysqldump\t-phunter2"], "sh -c"),
        (&["postgres://app:hunter2=@db/app"], "`postgres://***@db/app` was not found"),
    ] {
        let output =
            run(folder.elect_run(&server.url(), &["--always", "--ttl", "3"]).args(command));
        assert_eq!(output.code, Some(127), "{output:?}");
        assert!(output.stderr.contains(advice), "{output:?}");
        assert!(last_run(&server.url())["error"].as_str().unwrap().contains(advice));
        let everything = format!("{output:?} {:?}", server.record("elect:job"));
        assert!(!everything.contains("hunter2"), "{everything}");
    }
}

#[test]
fn a_usage_error_does_not_quote_a_secret() {
    let output = elect("memory://", &["run", "--key", "job", "API_TOKEN=hunter2", "sync"]);
    assert!(output.stderr.contains("'API_TOKEN=***'"), "{output:?}");
    assert!(!output.stderr.contains("hunter2"), "{output:?}");
}

#[tokio::test]
async fn the_error_of_a_function_is_masked_too() {
    let server = Server::start();
    let body = async {
        elect_runtime::current().unwrap().set_error("GET https://bob:a@example.com/?sig=b failed");
        Err::<(), _>(std::io::Error::other("failed"))
    };
    node(&server.url(), "a").try_run(&job("job"), body).await.unwrap_err();
    assert_eq!(last_run(&server.url())["error"], "GET https://***@example.com/?*** failed");
}
