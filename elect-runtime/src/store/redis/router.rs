//! Finds the server that a request goes to. Each runtime has its own router.

use std::sync::Arc;

#[cfg(feature = "cluster")]
use super::cluster::Cluster;
use super::dial::{Dialer, Role};
use super::link::Link;
use super::request::Request;
use super::sentinel::Sentinels;
use super::settings::{Credentials, Deployment, Settings};
use super::tls::Connector;
use crate::error::StoreError;
use crate::store::login::{Login, Password};

/// One address may be a proxy for several shards, or by mistake one server of a cluster.
const NAMES_FOR_HIDDEN_SHARDS: usize = 32;

/// What a router is made from.
#[derive(Clone)]
pub(super) struct Plan {
    pub deployment: Deployment,
    pub dialer: Dialer,
    sentinel_login: Login,
}

pub(super) enum Router {
    Server(Arc<Link>),
    Sentinel(Arc<Sentinels>),
    #[cfg(feature = "cluster")]
    Cluster(Arc<Cluster>),
}

impl Plan {
    pub fn new(settings: Settings) -> Result<Self, String> {
        let Settings { deployment, db, credentials, sentinel_credentials, tls } = settings;
        let tls = tls.map(Connector::new).transpose()?;
        if matches!(deployment, Deployment::Cluster(_)) && cfg!(not(feature = "cluster")) {
            return Err("the Redis URL needs the cargo feature `cluster` of elect-runtime".into());
        }
        let dialer = Dialer { login: login(credentials), db, tls, role: Role::Data };
        Ok(Self { deployment, dialer, sentinel_login: login(sentinel_credentials) })
    }

    pub fn router(&self) -> Router {
        let dialer = self.dialer.clone();
        match &self.deployment {
            Deployment::Server(address) => {
                Router::Server(Arc::new(Link::new(address.clone(), Arc::new(dialer))))
            }
            Deployment::Sentinel { sentinels, service } => {
                let login = self.sentinel_login.clone();
                let to_sentinel = Dialer { login, db: 0, role: Role::Sentinel, ..dialer.clone() };
                let to_primary = Dialer { role: Role::Primary, ..dialer };
                Router::Sentinel(Sentinels::new(sentinels, service, to_sentinel, to_primary))
            }
            #[cfg(feature = "cluster")]
            Deployment::Cluster(seeds) => Router::Cluster(Cluster::new(seeds, dialer)),
            #[cfg(not(feature = "cluster"))]
            Deployment::Cluster(_) => unreachable!("`Plan::new` refuses it"),
        }
    }
}

fn login(Credentials { user, password, password_file }: Credentials) -> Login {
    let from_file = password_file.map(|path| Password::File(path.into()));
    Login { user, password: from_file.or(password.map(Password::Given)).unwrap_or_default() }
}

impl Router {
    #[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
    pub async fn connect(&self, key: &str) -> Result<(), StoreError> {
        match self {
            Self::Server(link) => link.connection().await.map(drop),
            Self::Sentinel(sentinels) => Box::pin(sentinels.connection()).await.map(drop),
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => Box::pin(cluster.connection(key)).await.map(drop),
        }
    }

    pub async fn send<R: Request>(&self, request: &R) -> Result<R::Answer, StoreError> {
        match self {
            Self::Server(link) => Ok(request.send(&*link.connection().await?, false).await?),
            Self::Sentinel(sentinels) => Box::pin(sentinels.send(request)).await,
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => Box::pin(cluster.send(request)).await,
        }
    }

    /// Every primary, in the order of their addresses. Unless `afresh`, a cluster's may be as of
    /// its last request.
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
