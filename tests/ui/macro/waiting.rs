use elect_runtime::single_node;

#[single_node(key = "report", after = "export")]
async fn after_with_no_cron() {}

#[single_node(key = "report:{id}", cron = "@daily", after = ["export", "report:{id}"])]
async fn after_itself(id: u32) {}

#[single_node(key = "report", cron = "@daily", after = "export:{tenant}")]
async fn no_such_parameter() {}

#[single_node(key = "report", cron = "@daily", after = export)]
async fn not_a_literal() {}

#[single_node(key = "report", limit = 5)]
async fn limit_of_one_key() {}

#[single_node(key = "sync:{id}", limit = 0)]
async fn limit_of_none(id: u32) {}

#[single_node(key = "report", limit_key = "vendor")]
async fn limit_key_alone() {}

#[single_node(key = "sync:{id}", limit = 5, on_lease_lost = "finish")]
async fn limit_that_a_run_outlives(id: u32) {}

fn main() {}
