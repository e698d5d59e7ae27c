use elect_runtime::{Error, Outcome, single_node};

struct Custom;

//~ cannot return `u32`
#[single_node(key = "a")]
async fn number() -> u32 {
    1
}

//~ cannot return `Result<u32,
#[single_node(key = "a")]
async fn result() -> Result<u32, Error> {
    Ok(1)
}

//~ cannot return `Outcome<u32>`
#[single_node(key = "a")]
async fn outcome() -> Outcome<u32> {
    Outcome::Ran(1)
}

#[async_trait::async_trait]
trait Boxed {
    //~ cannot return `bool`
    #[single_node(key = "a")]
    async fn flag(&self) -> bool {
        true
    }
}

//~ cannot turn an `elect_runtime::Error` into `Custom`
#[single_node(key = "a")]
async fn no_from() -> Result<(), Custom> {
    Ok(())
}

//~ `map_err` needs a function that returns a `Result`
#[single_node(key = "a", map_err = |_| Custom)]
async fn map_err_on_unit() {}

//~ `map_err` needs a function that returns a `Result`
#[single_node(key = "a", map_err = |_| Custom)]
async fn map_err_on_option() -> Option<u32> {
    None
}

fn main() {}
