//! The warning for two functions with one key.

use elect_runtime::single_node;

use crate::{isolate, log};

#[tokio::test(start_paused = true)]
async fn two_functions_with_one_key_are_named_once() {
    #[single_node(key = "shared:pasted")]
    async fn send_invoices() {}

    #[single_node(key = "shared:pasted")]
    async fn send_reminders() {}

    let _guard = isolate();
    for _ in 0..3 {
        send_invoices().await;
        send_reminders().await;
    }
    let warnings = log::lines_with(&["WARN", "shared:pasted"]);
    assert_eq!(warnings.len(), 1, "{warnings:#?}");
    for part in ["shared_key::send_invoices (", "shared_key::send_reminders (", "shared_key.rs:"] {
        assert!(warnings[0].contains(part), "{warnings:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_names_of_placeholders_do_not_tell_keys_apart() {
    #[single_node(key = "shared:template:{tenant}")]
    async fn by_tenant(tenant: u8) {}

    #[single_node(key = "shared:template:{pair.0}")]
    async fn by_pair(pair: (u8, u8)) {}

    #[single_node(key = "shared:template:{tenant}:mail")]
    async fn longer(tenant: u8) {}

    #[single_node(key = "shared:template:")]
    async fn literal() {}

    let _guard = isolate();
    by_tenant(1).await;
    by_pair((2, 3)).await;
    longer(1).await;
    literal().await;
    let warnings = log::lines_with(&["WARN", "shared:template"]);
    assert_eq!(warnings.len(), 1, "{warnings:#?}");
    assert!(warnings[0].contains("by_tenant") && warnings[0].contains("by_pair"), "{warnings:?}");
}

#[tokio::test(start_paused = true)]
async fn instances_of_one_function_are_one_function() {
    #[single_node(key = "shared:one:generic")]
    async fn generic<T>(value: T) -> Option<T> {
        Some(value)
    }

    trait Report {
        #[single_node(key = "shared:one:default")]
        async fn report(&self) {}
    }
    impl Report for u8 {}
    impl Report for char {}

    let _guard = isolate();
    assert_eq!((generic(1).await, generic('a').await), (Some(1), Some('a')));
    1.report().await;
    'a'.report().await;
    assert_eq!(log::lines_with(&["WARN", "shared:one"]), [""; 0]);
}
