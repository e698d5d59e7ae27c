use elect_runtime::single_node;

#[single_node(key = "a", ttl = 0)]
async fn zero() {}

#[single_node(key = "a", once_per = "0s")]
async fn zero_string() {}

#[single_node(key = "a", ttl = "99ms")]
async fn short() {}

#[single_node(key = "a", ttl = "31days")]
async fn long() {}

#[single_node(key = "a", once_per = "367days")]
async fn long_period() {}

#[single_node(key = "a", ttl = -5)]
async fn negative() {}

#[single_node(key = "a", timeout = "-5s")]
async fn negative_string() {}

#[single_node(key = "a", ttl = 99999999999999999999999999999999999999999)]
async fn overflow() {}

#[single_node(key = "a", ttl = 1e30)]
async fn overflow_float() {}

#[single_node(key = "a", ttl = "99999999999999999999h")]
async fn overflow_string() {}

#[single_node(key = "a", ttl = "18446744073709551615s 1000ms")]
async fn overflow_in_sum() {}

#[single_node(key = "a", ttl = "10 secnds")]
async fn misspelt() {}

#[single_node(key = "a", ttl = "")]
async fn empty() {}

#[single_node(key = "a", ttl = "10")]
async fn no_unit() {}

#[single_node(key = "a", once_per = "5M")]
async fn months_or_minutes() {}

#[single_node(key = "a", ttl = 10ms)]
async fn unquoted() {}

#[single_node(key = "a", ttl = 10 s)]
async fn unquoted_with_space() {}

#[single_node(key = "a", ttl = "10"s)]
async fn unit_outside_quotes() {}

#[single_node(key = "a", ttl = 5 * 60)]
async fn arithmetic() {}

#[single_node(key = "a", vote = true)]
async fn boolean() {}

macro_rules! job {
    ($name:ident, $ttl:expr) => {
        #[single_node(key = "a", ttl = $ttl)]
        async fn $name() {}
    };
}

job!(zero_through_a_macro, 0);
job!(negative_through_a_macro, -1);

fn main() {}
