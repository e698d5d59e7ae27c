use elect_runtime::single_node;

#[single_node(key = "a", tll = 10)]
async fn unknown() {}

#[single_node(key = "a", ttl = 10, ttl = 20)]
async fn repeated() {}

#[single_node(key = "a", sticky, sticky)]
async fn repeated_flag() {}

#[single_node(key = "a", 10)]
async fn no_name() {}

#[single_node(key = "a", vote)]
async fn no_value() {}

#[single_node(key = "a", ttl =)]
async fn nothing_after_equals() {}

#[single_node(key = "a", ttl: 10)]
async fn colon() {}

#[single_node(key = "a", ttl(10))]
async fn parentheses() {}

#[single_node(key = "a", sticky ttl = 10)]
async fn no_comma() {}

#[single_node(key = "a", sticky = "yes")]
async fn flag_with_string() {}

#[single_node(key = "a", on_lease_lost = "ignore")]
async fn unknown_policy() {}

#[single_node(key = "a", on_lease_lost = finish)]
async fn unquoted_policy() {}

#[single_node(key = "a", map_err = "MyError::from")]
async fn quoted_map_err() {}

#[single_node(key = "a", elector = "self.elector")]
async fn quoted_elector() {}

#[single_node(key = "a", crate = "elect_runtime")]
async fn quoted_crate() {}

#[single_node(key = "a", crate = elect-runtime)]
async fn crate_is_no_path() {}

#[single_node(key = "a", sticky, vote = "1s")]
async fn sticky_vote() {}

#[single_node(key = "a", vote = WINDOW, sticky, ttl = TTL)]
async fn sticky_vote_expression() {}

#[single_node(key = "a", takeover, on_lease_lost = "finish")]
async fn takeover_finish() {}

#[single_node(key = "a", ttl = 2, vote = 1)]
async fn vote_at_half_ttl() {}

#[single_node(key = "a", vote = "5s")]
async fn vote_at_half_default_ttl() {}

#[single_node(key = "a", ttl = 2, retry_for = 3)]
async fn retry_above_ttl() {}

#[single_node(key = "a", retry_for = "2m")]
async fn retry_above_default_ttl() {}

fn main() {}
