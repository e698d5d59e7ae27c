//! A message's JSON, with the `text` that chat services show.

use serde_json::{Value, json};

use crate::operator::words::{count, escape};
use crate::record::news::{Bulletin, HealthChange};

/// `standing` is how the whole fleet is now, which a message that came late may not show.
pub(super) fn json(bulletin: &Bulletin, namespace: &str, standing: &str) -> Value {
    let more = bulletin.count.saturating_sub(bulletin.changes.len());
    let lines = std::iter::once(format!("namespace {}", escape(namespace)))
        .chain(bulletin.changes.iter().map(line))
        .chain((more > 0).then(|| format!("and {more} more: `elect health` has every fault")));
    let details = inert(&lines.collect::<Vec<_>>().join("\n"));
    let text =
        format!("elect: {}. {standing}\n```\n{details}\n```", count(bulletin.count, "change"));
    json!({ "text": text, "namespace": namespace, "count": bulletin.count, "changes": bulletin.changes })
}

fn line(HealthChange { key, health, diagnosis }: &HealthChange) -> String {
    let key = key.as_deref().unwrap_or("-");
    escape(&format!("{health}  {key:.200}  {diagnosis:.1000}"))
}

/// A code block turns markup off. Slack reads `<!channel>` even there, and some services read
/// `@everyone`. A space of no width breaks such a name, and the backticks that would end the block.
fn inert(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('@', "@\u{200b}").replace("``", "`\u{200b}`\u{200b}")
}
