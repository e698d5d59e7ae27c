//! A new user's whole program. `run` builds it outside the checkout.

#[elect_runtime::single_node(key = "outside:job", ttl = "10m")]
async fn job() -> std::io::Result<()> {
    println!("ran");
    Ok(())
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    job().await
}
