//! The `#[single_node]` attribute. Use it through `elect-runtime`.
