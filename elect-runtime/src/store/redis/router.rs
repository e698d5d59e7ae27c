//! Finds the server that a request goes to. Each runtime has its own router.

use std::sync::Arc;

#[cfg(feature = "cluster")]
use super::cluster::Cluster;
use super::connection::KeyRequest;
use super::dial::Dialer;
use super::link::Link;
use super::sentinel::Sentinels;
use super::url::Deployment;
use crate::error::StoreError;

/// One address may be a proxy for several shards, or by mistake one server of a cluster.
const NAMES_FOR_HIDDEN_SHARDS: usize = 32;

pub(super) enum Router {
    Server(Arc<Link>),
    Sentinel(Sentinels),
    #[cfg(feature = "cluster")]
    Cluster(Arc<Cluster>),
}

impl Router {
    pub fn new(dialer: &Arc<Dialer>) -> Self {
        match &dialer.settings.deployment {
            Deployment::Server(address) => Self::Server(Link::new(address.clone(), dialer.clone())),
            Deployment::Sentinel { sentinels, service } => {
                Self::Sentinel(Sentinels::new(sentinels, service, dialer))
            }
            #[cfg(feature = "cluster")]
            Deployment::Cluster(seeds) => Self::Cluster(Cluster::new(seeds, dialer.clone())),
            #[cfg(not(feature = "cluster"))]
            Deployment::Cluster(_) => unreachable!("`Dialer::new` refuses it"),
        }
    }

    #[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
    pub async fn connect(&self, key: &str) -> Result<(), StoreError> {
        match self {
            Self::Server(link) => link.connection().await.map(drop),
            Self::Sentinel(sentinels) => Box::pin(sentinels.connection()).await.map(drop),
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => Box::pin(cluster.connection(key)).await.map(drop),
        }
    }

    pub async fn send<R: KeyRequest>(&self, request: &R) -> Result<R::Answer, StoreError> {
        match self {
            Self::Server(link) => Ok(request.send(&*link.connection().await?, false).await?),
            Self::Sentinel(sentinels) => Box::pin(sentinels.send(request)).await,
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => Box::pin(cluster.send(request)).await,
        }
    }

    /// Every primary, in the order of their addresses. A cluster is asked again only if `afresh`.
    #[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
    pub async fn primaries(&self, afresh: bool) -> Result<Vec<Arc<Link>>, StoreError> {
        match self {
            Self::Server(link) => Ok(vec![link.clone()]),
            Self::Sentinel(sentinels) => Ok(vec![sentinels.find_primary().await?]),
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => cluster.primaries(afresh).await,
        }
    }

    /// Names that start with `prefix`, and between them reach every primary.
    pub async fn trial_names(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        let names = (0..u16::MAX).map(|number| format!("{prefix}{number}"));
        match self {
            Self::Server(link) if !link.connection().await?.is_standalone => {
                Ok(names.take(NAMES_FOR_HIDDEN_SHARDS).collect())
            }
            Self::Server(_) | Self::Sentinel(_) => Ok(names.take(1).collect()),
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => cluster.one_for_each_primary(names).await,
        }
    }
}
