//! Latency and the table's size on PostgreSQL, with `fsync` on.

use std::time::{Duration, Instant};

use elect_harness::Postgres;
use elect_runtime::Elector;
use tokio::net::TcpStream;
use tokio::time::sleep_until;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, NoTls, Statement};

use crate::contenders::{TTL, job};
use crate::figure::Figure;
use crate::measure::{elector, in_tasks, print_header, print_latencies, ratio_of_medians};

const RUNS: u32 = 100_000;
const RUNS_PER_SECOND: u32 = 1000;

const LOCKS: &str = "\
    CREATE TABLE locks (name text PRIMARY KEY, until timestamptz, at timestamptz, holder text); \
    INSERT INTO locks VALUES ('0', now() + '1h', now(), 'other'), ('1', now(), now(), 'other')";
const LOCK: &str = "UPDATE locks SET until = now() + '1h', at = now(), holder = 'me' \
                    WHERE name = $1 AND until <= now()";
const UNLOCK: &str = "UPDATE locks SET until = now() WHERE name = $1 AND holder = 'me'";

/// The ways to guard an empty job.
enum Contender {
    /// One round trip for each statement, which works through any pooler.
    Update(Client),
    Prepared(Client, [Statement; 2]),
    Elect(Elector),
}

impl Contender {
    /// Says whether it won.
    async fn call(&self, id: u64) -> bool {
        let name = id.to_string();
        match self {
            Self::Update(client) => {
                let update = async |sql| client.execute_typed(sql, &[(&name, Type::TEXT)]).await;
                update(LOCK).await.unwrap() == 1 && update(UNLOCK).await.unwrap() == 1
            }
            Self::Prepared(client, [lock, unlock]) => {
                let update = async |statement| client.execute(statement, &[&name]).await;
                update(lock).await.unwrap() == 1 && update(unlock).await.unwrap() == 1
            }
            Self::Elect(elector) => job(elector, id, TTL).await.unwrap().is_some(),
        }
    }
}

async fn connect(server: &Postgres) -> Client {
    let stream = TcpStream::connect(server.address()).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let config: Config = server.url().parse().unwrap();
    let (client, connection) = config.connect_raw(stream, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

pub async fn compare() -> Vec<Figure> {
    let [losing, winning] = ratios("This disk", &["fsync = on"]).await;
    // A win waits for the disk twice, as the `UPDATE`s do. So its ratio depends on the disk.
    let slow_disk = ["fsync = on", "commit_delay = 2000", "commit_siblings = 0"];
    let [_, slowed] = ratios("Each flush 2 ms slower", &slow_disk).await;
    vec![
        // As on Redis, a tenth more than format 1 was allowed.
        Figure::new("Losing call, against `UPDATE`", losing).at_most(1.75),
        Figure::new("Winning call, against `UPDATE`", winning),
        Figure::new("The same, with each flush 2 ms slower", slowed),
    ]
}

/// Of a losing call and of a winning one, to those of [`Contender::Update`].
async fn ratios(title: &str, config: &[&str]) -> [f64; 2] {
    let server = Postgres::start_with(config);
    let client = connect(&server).await;
    client.batch_execute(LOCKS).await.unwrap();
    let statements = [client.prepare(LOCK).await.unwrap(), client.prepare(UNLOCK).await.unwrap()];
    assert!(Contender::Elect(elector(&server.url())).call(0).await);
    let contenders = [
        Contender::Prepared(client, statements),
        Contender::Update(connect(&server).await),
        Contender::Elect(elector(&server.url())),
    ];

    // Apart, or each losing call would be the first work after a wait for the disk.
    let [mut losing, mut winning] = <[[Vec<Duration>; 3]; 2]>::default();
    for (id, calls, times) in [(0, 10_000, &mut losing), (1, 1000, &mut winning)] {
        for _ in 0..calls {
            for (contender, times) in contenders.iter().zip(&mut *times) {
                let called = Instant::now();
                assert_eq!(contender.call(id).await, id == 1);
                times.push(called.elapsed());
            }
        }
    }
    println!("{title}:\n");
    print_header(&["`UPDATE`, prepared", "`UPDATE`", "elect"]);
    print_latencies("Losing call", &losing);
    print_latencies("Winning empty call", &winning);
    println!();
    [losing, winning].map(|[_, update, elect]| ratio_of_medians(&elect, &update))
}

pub async fn table_size() -> Vec<Figure> {
    let mut figures = Vec::from(growth("100 keys", 100).await);
    figures.extend(growth("A new key for each run", RUNS).await);
    figures
}

/// Rows expire after 2 s, not days, so autovacuum looks each second, not each minute.
async fn growth(label: &str, keys: u32) -> [Figure; 2] {
    const TENTH: u32 = RUNS / 10;
    let second = Duration::from_secs(1);
    let server = Postgres::start_with(&["fsync = on", "autovacuum_naptime = 1s"]);
    let elector = Elector::builder().url(server.url()).retention(second).build().unwrap();
    let began = Instant::now();
    let run = move |number: u32| {
        let elector = elector.clone();
        async move {
            // At a steady rate, as the number of rows that have not yet expired follows it.
            sleep_until((began + second * number / RUNS_PER_SECOND).into()).await;
            assert!(job(&elector, (number % keys).into(), second).await.unwrap().is_some());
        }
    };
    let mut sizes: Vec<f64> = Vec::new();
    for tenth in 0..10 {
        // A divisor of `keys`, so that no two tasks share one.
        in_tasks(50, tenth * TENTH..(tenth + 1) * TENTH, run.clone()).await;
        sizes.push(server.sql("SELECT pg_total_relation_size('elect') / 1024").parse().unwrap());
    }
    println!("{label}, KiB after each 10,000 runs: {sizes:.0?}\n");
    [
        Figure::new(format!("{label}: KiB after 100,000 runs"), sizes[9]),
        Figure::new("Against that after 50,000", sizes[9] / sizes[4]).at_most(1.2),
    ]
}
