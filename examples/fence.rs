//! A node can stall just before a write, and wake after another has taken its place. No lease can
//! stop that write. The database can, if it keeps the highest fence that it has seen.
//!
//!     cargo run --example fence --features sqlite

mod setup;

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use elect_runtime::{Elector, single_node};
use rusqlite::Connection;

type Database = Arc<Mutex<Connection>>;

// `elector` is here only because one process plays both nodes.
#[single_node(key = "example:price", ttl = 1, timeout = 1, elector = node)]
async fn set_price(node: &Elector, db: Database, price: u32, stall: u64) -> anyhow::Result<()> {
    let fence = elect_runtime::current().expect("inside a job").fence();
    println!("{} runs with fence {fence}", node.node());
    tokio::task::spawn_blocking(move || {
        thread::sleep(Duration::from_secs(stall));
        write(&db, price, fence)
    })
    .await?
}

fn write(db: &Database, price: u32, fence: u64) -> anyhow::Result<()> {
    let db = db.lock().expect("no writer panics");
    let changed = db.execute(
        "UPDATE product SET price = ?1, fence = ?2 WHERE fence <= ?2",
        (price, i64::try_from(fence)?),
    )?;
    let verdict = if changed == 0 { "refused" } else { "accepted" };
    let stored: u32 = db.query_row("SELECT price FROM product", (), |row| row.get(0))?;
    println!("SQLite {verdict} {price} with fence {fence}: the price is {stored}");
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Connection::open_in_memory()?;
    db.execute_batch("CREATE TABLE product (price, fence); INSERT INTO product VALUES (0, 0)")?;
    let db = Arc::new(Mutex::new(db));
    let lima = setup::node().node_name("lima").build()?;
    let oslo = setup::node().node_name("oslo").build()?;

    if let Err(error) = set_price(&lima, db.clone(), 100, 5).await {
        println!("lima stalls, and its write is still to come: {error}");
    }
    tokio::time::sleep(Duration::from_millis(500)).await;
    // The process then waits for lima's thread.
    set_price(&oslo, db, 200, 0).await
}
