use elect_runtime::single_node;

#[single_node]
async fn no_options() {}

#[single_node(ttl = 10)]
async fn missing() {}

#[single_node("billing:invoice")]
async fn unnamed() {}

#[single_node(key = "")]
async fn empty() {}

#[single_node(key = "日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日日")]
async fn too_long() {}

#[single_node(key = "send invoices")]
async fn white_space() {}

#[single_node(key = "a\u{7}b")]
async fn control_character() {}

#[single_node(key = "a"x)]
async fn suffix() {}

#[single_node(key = KEY)]
async fn constant() {}

#[single_node(key = 7)]
async fn number() {}

#[single_node(key = b"a")]
async fn bytes() {}

#[single_node(key = billing:invoice)]
async fn unquoted() {}

#[single_node(key = "a:{id")]
async fn unclosed(id: u8) {}

#[single_node(key = "a:id}")]
async fn unopened(id: u8) {}

#[single_node(key = "a:{}")]
async fn positional(id: u8) {}

#[single_node(key = "a:{{id}}")]
async fn escaped_brace(id: u8) {}

#[single_node(key = "a:{id:?}")]
async fn format(id: u8) {}

#[single_node(key = "a:{r#type}")]
async fn raw(r#type: u8) {}

#[single_node(key = "a:{id.len()}")]
async fn method_call(id: &str) {}

#[single_node(key = "a:{id.1st}")]
async fn no_field_name(id: u8) {}

#[single_node(key = "{a}-{b}")]
async fn adjacent(a: u8, b: u8) {}

#[single_node(key = "a:{tenant}")]
async fn no_parameters() {}

#[single_node(key = "a:{tenat}")]
async fn misspelt(tenant: u8) {}

#[single_node(key = "a:{self.region}")]
async fn no_receiver(a: u8, (b, _): (u8, u8)) {}

fn main() {}
