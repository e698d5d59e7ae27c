//! `elect serve --notify-file`, with a receiver of the test's own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use elect_harness::{PATIENCE, Server, wait_until};
use elect_runtime::{Elector, Job};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::page::{Site, file_with};
use crate::programs::elect;
use crate::staging::{self, succeeds};
use crate::support::{HOUR, column, fail, job, node, on_every_store, succeed};

on_every_store!(async two_servers_and_a_restart_tell_of_each_change_once,);

struct Receiver {
    posts: mpsc::Receiver<(Value, TcpStream)>,
    url_file: NamedTempFile,
}

impl Receiver {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url_file = file_with(&format!("http://{}/s3cret\n", listener.local_addr().unwrap()));
        let (sender, posts) = mpsc::channel();
        std::thread::spawn(move || {
            listener.incoming().try_for_each(|stream| sender.send(read_post(stream.unwrap())))
        });
        Self { posts, url_file }
    }

    fn watch(&self, url: &str) -> Site {
        Site::serve(url, &["--notify-file", self.url_file.path().to_str().unwrap()])
    }

    fn answer(&self, status: &str) -> Value {
        // Where a list is slow to read, changes are gathered for up to a minute.
        let (message, mut stream) = self.posts.recv_timeout(PATIENCE * 3).expect("a message");
        write!(stream, "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .unwrap();
        message
    }

    /// Takes a message, which must have one change. Gives its text.
    #[track_caller]
    fn expect(&self, key: &str, health: &str) -> String {
        let message = self.answer("200 OK");
        let change = ["/key", "/health"].map(|field| column(&message["changes"], field));
        assert_eq!(change, [[key], [health]], "{message}");
        message["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn assert_silent(&self) {
        let post = self.posts.recv_timeout(Duration::from_secs(8));
        assert_eq!(post.map(|(message, _)| message), Err(RecvTimeoutError::Timeout));
    }
}

fn read_post(stream: TcpStream) -> (Value, TcpStream) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "POST /s3cret HTTP/1.1");
    assert!(head.iter().any(|line| line == "content-type: application/json"));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let body = (&mut reader).take(length.parse().unwrap());
    (serde_json::from_reader(body).unwrap(), reader.into_inner())
}

async fn fail_with(node: &Elector, job: &Job, error: &str) {
    node.run(job, async { Err::<(), _>(std::io::Error::other(error)) }).await.unwrap();
}

async fn two_servers_and_a_restart_tell_of_each_change_once(url: &str) {
    let (a, receiver) = (node(url, "a"), Receiver::start());
    succeed(&a, &job("bill")).await;
    let servers = [receiver.watch(url), receiver.watch(url)];
    fail(&a, &job("bill")).await;
    let text = receiver.expect("bill", "failing");
    assert!(text.contains("1 fault now") && text.contains("`elect trigger bill`"), "{text}");
    receiver.assert_silent();

    drop(servers);
    let _servers = [receiver.watch(url), receiver.watch(url)];
    receiver.assert_silent();
    succeed(&a, &job("bill")).await;
    assert!(receiver.expect("bill", "ok").contains("All is well now"));
    receiver.assert_silent();
    assert_eq!(a.list().await.unwrap().len(), 1);

    fail(&a, &job("other")).await;
    receiver.expect("other", "failing");
    a.dismiss("other").await.unwrap();
    assert!(receiver.expect("other", "ok").contains("its last run did not succeed"));
}

#[tokio::test]
async fn a_dead_fleet_is_told_of_and_so_is_a_store_that_goes_and_comes_back() {
    let (mut server, receiver) = (Server::start(), Receiver::start());
    let past = staging::at(SystemTime::now() - HOUR * 3, &server.url());
    past.play(&job("report").once_per(HOUR), SystemTime::UNIX_EPOCH, succeeds).await;
    let _site = receiver.watch(&server.url());
    assert!(receiver.expect("report", "late").contains("Check that the nodes are up"));
    server.freeze();
    assert!(receiver.expect("null", "unreachable").contains(&server.address().to_string()));
    server.thaw();
    assert!(receiver.expect("null", "ok").contains("The store answers again"));
    receiver.assert_silent();
}

#[tokio::test]
async fn many_tenants_make_one_message_and_a_handful_of_series() {
    let (server, receiver) = (Server::start(), Receiver::start());
    let a = node(&server.url(), "a");
    let tenants = stream::iter(0..5000).map(|it| Job::from_template("sync:{id}", &[&it]).ttl(HOUR));
    tenants.for_each_concurrent(16, async |job| fail(&a, &job).await).await;
    let site = receiver.watch(&server.url());
    let message = receiver.answer("200 OK");
    assert_eq!((&message["count"], column(&message["changes"], "/key").len()), (&5000.into(), 20));
    assert!(message["text"].as_str().unwrap().contains("and 4980 more"));
    receiver.assert_silent();
    let scrape = site.get("/metrics");
    scrape.assert(200, "elect_fleet_faults{template=\"sync:{id}\"} 5000\n");
    assert!(scrape.body.lines().count() < 30, "{}", scrape.body);
}

#[tokio::test]
async fn a_receiver_that_refuses_or_hangs_gets_the_news_once_it_can() {
    let (server, receiver) = (Server::start(), Receiver::start());
    fail(&node(&server.url(), "a"), &job("bill")).await;
    let site = receiver.watch(&server.url());
    receiver.answer("429 Too Many Requests\r\nretry-after: 7");
    let refused = Instant::now();
    wait_until("the refusal is logged", || site.program.stderr().contains("answered 429"));
    let _unanswered = receiver.posts.recv_timeout(PATIENCE).unwrap();
    assert!(refused.elapsed() > Duration::from_secs(6));
    site.get("/health").assert(503, "failing  bill");
    receiver.answer("302 Found\r\nlocation: /login");
    wait_until("the redirect is logged", || site.program.stderr().contains("answered 302"));
    assert!(!(site.program.stdout() + &site.program.stderr()).contains("s3cret"));

    drop(site);
    let _site = receiver.watch(&server.url());
    receiver.expect("bill", "failing");
}

#[tokio::test]
async fn users_text_stays_text_and_a_commands_output_stays_out() {
    let (server, receiver) = (Server::start(), Receiver::start());
    let error = "see ``` <https://a.example|this> & *tell* @everyone";
    fail_with(&node(&server.url(), "a"), &job("<!channel>"), error).await;
    let script = "echo private >&2; exit 3";
    elect(&server.url(), &["run", "--key", "backup", "--", "sh", "-c", script]);
    assert!(elect(&server.url(), &["health"]).stdout.contains("private"));

    let _site = receiver.watch(&server.url());
    let message = receiver.answer("204 No Content");
    assert_eq!(column(&message["changes"], "/key"), ["<!channel>", "backup"]);
    assert!(column(&message["changes"], "/diagnosis")[0].contains(error));
    assert!(!message.to_string().contains("private"), "{message}");
    let text = message["text"].as_str().unwrap();
    let [_, block, ""] = text.split("```").collect::<Vec<_>>()[..] else { panic!("{text}") };
    assert!(block.contains("&lt;!channel&gt;") && block.contains("`sh` exited with 3"), "{text}");
    assert!(!text.contains(['<', '>']) && !text.contains("@everyone"), "{text}");
}
