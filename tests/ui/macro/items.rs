use elect_runtime::single_node;

#[single_node(key = "a")]
fn not_async() {}

#[single_node(key = "a")]
fn work_before_the_future() -> std::pin::Pin<Box<dyn Future<Output = ()>>> {
    println!("on every node");
    Box::pin(async move {})
}

trait Native {
    #[single_node(key = "a")]
    async fn no_body(&self);
}

#[async_trait::async_trait]
trait Boxed {
    #[single_node(key = "a")]
    async fn no_body(&self);
}

#[single_node(key = "a")]
struct Billing;

#[single_node(key = "a")]
impl Billing {
    async fn invoice() {}
}

#[single_node(key = "a")]
const LIMIT: u8 = 1;

#[single_node(key = "a")]
#[elect_runtime::single_node(key = "b")]
async fn twice() {}

// Each item survives its error, so its users add none.
fn main() {
    not_async();
    let _ = (Billing, Billing::invoice(), LIMIT, twice());
}
