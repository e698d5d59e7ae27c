use elect_runtime::single_node;

#[single_node(key = "a", cron = "0 2 * *")]
async fn four_fields() {}

#[single_node(key = "a", cron = "0 25 * * *")]
async fn no_such_hour() {}

#[single_node(key = "a", cron = "0 0 30 FEB *")]
async fn never_fires() {}

#[single_node(key = "a", cron = "0 0 13 * FRI")]
async fn both_day_fields() {}

#[single_node(key = "a", cron = "*/90 * * * *", tz = ZONE)]
async fn oversized_step() {}

#[single_node(key = "a", cron = "@reboot")]
async fn reboot() {}

#[single_node(key = "a", cron = 5)]
async fn number_as_schedule() {}

#[single_node(key = "a", cron = "@daily", tz = "Europe/Berln")]
async fn no_such_zone() {}

#[single_node(key = "a", cron = SCHEDULE, tz = "+02:00")]
async fn offset_as_zone() {}

#[single_node(key = "a", cron = "@daily", tz = Europe/Berlin)]
async fn unquoted_zone() {}

#[single_node(key = "a", cron = "@daily", attempts = 0)]
async fn no_attempts() {}

#[single_node(key = "a", cron = "@daily", attempts = -1)]
async fn negative_attempts() {}

#[single_node(key = "a", cron = "@daily", attempts = 99999999999)]
async fn too_many_attempts() {}

#[single_node(key = "a", cron = "@daily", attempts = "3")]
async fn quoted_attempts() {}

#[single_node(key = "a", cron = "@daily", once_per = "1day")]
async fn cron_and_once_per() {}

#[single_node(key = "a", always, once)]
async fn always_and_once() {}

#[single_node(key = "a", tz = "UTC")]
async fn zone_alone() {}

#[single_node(key = "a", once_per = "1h", catch_up = "5m")]
async fn catch_up_without_cron() {}

#[single_node(key = "a", attempts = 3)]
async fn attempts_alone() {}

#[single_node(key = "a", always, attempts = COUNT)]
async fn attempts_with_always() {}

#[single_node(key = "a", cron = "@daily", backoff = "1m")]
async fn backoff_without_attempts() {}

#[single_node(key = "a", cron = "@daily", attempts = 2, takeover)]
async fn attempts_and_takeover() {}

#[single_node(key = "a", once, takeover)]
async fn once_and_takeover() {}

#[single_node(key = "a", once, vote = "1s")]
async fn once_and_vote() {}

#[single_node(key = "a", always, sticky)]
async fn always_and_sticky() {}

#[single_node(key = "a", always, on_lease_lost = "finish")]
async fn always_and_finish() {}

#[single_node(key = "a", once_per = "1h", backfill = "30d")]
async fn backfill_without_cron() {}

#[single_node(key = "a", spread = "10m")]
async fn spread_without_cron() {}

#[single_node(key = "a", cron = "@daily", catch_up = "1h", backfill = "30d")]
async fn backfill_and_catch_up() {}

#[single_node(key = "a", cron = "0 0 9 * * 2-6")]
async fn weekday_numbers_in_six_fields() {}

fn main() {}
