use std::fmt;
use std::sync::Arc;

/// One [`Elector`](crate::Elector) of the fleet. It displays as its name.
///
/// ```
/// use elect_runtime::{Elector, MemoryStore};
///
/// let start = || Elector::builder().store(MemoryStore::new()).node_name("web").build();
/// let (before, after) = (start()?, start()?);
/// assert_eq!(before.node().name(), after.node().name());
/// assert_ne!(before.node().id(), after.node().id());
/// # Ok::<(), elect_runtime::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    id: Arc<str>,
    name: Arc<str>,
}

impl Node {
    pub(crate) fn new(id: &str, name: &str) -> Self {
        Self { id: id.into(), name: name.into() }
    }

    /// The node's identity: a UUID made when its elector was built.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// A label for people, by default the host name. Nodes may share one.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

/// Stores a node as `web-1 (UUID)`.
pub(crate) mod as_text {
    use serde::de::{Deserialize, Deserializer, Error};

    use super::Node;

    pub fn serialize<S: serde::Serializer>(node: &Node, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{} ({})", node.name, node.id))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Node, D::Error> {
        let text = String::deserialize(from)?;
        let parts = text.strip_suffix(')').and_then(|text| text.rsplit_once(" ("));
        parts.map(|(name, id)| Node::new(id, name)).ok_or_else(|| Error::custom("a node has no id"))
    }
}
